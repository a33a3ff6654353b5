// Starts this program again, because a process with threads cannot simply fork. child.h builds on
// it.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/** `input` and `output` become the child's stdin and stdout, and -1 leaves it ours. It gets no
 * other descriptor, and its stderr is discarded unless it `shares_log`. Returns 0, or an errno
 * value. */
int cm_spawn_self(char *const *words, char *const *environment, int input, int output,
                  bool shares_log, pid_t *pid);
