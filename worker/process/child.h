// process/ holds what concerns this process and its children: the stop token (stop.h), the CPUs and
// the heap. Work that may crash or hang runs in a child, which this header starts and waits for. A
// child answers on a pipe, and says why it failed as a refusal (refusal.h). A caller that holds a
// longer talk with one starts it with spawn.h.
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "process/stop.h"

/** Set in a child, whose parent has checked the settings that it passes on. */
#define CM_CHILD_VARIABLE "CRASHMILL_CHILD"

enum { CM_MOST_CHILDREN = 256 };

/** All zero is a child that was not started. For one thread at a time. */
typedef struct {
    pid_t pid; // 0 unless it runs.
    int pipe;
    cm_buf output;
    int status;       // As `wait` gives it.
    bool was_stopped; // We killed it, because the stop token was requested.
} cm_child;

/** It must not be running. */
static inline void cm_child_deinit(cm_child *child) { cm_buf_deinit(&child->output); }

/** Our environment without our own settings. The caller adds the child's and a NULL, and frees
 *  `items`. */
cm_texts cm_inherited_environment(void);

/** Runs this program again, with its stdout as the output. `input` may be -1. */
bool cm_child_spawn(cm_child *child, char *const *words, char *const *environment, int input,
                    cm_error *err);
/** Calls `run` in a copy of this process, which is quicker. We must have only one thread. */
bool cm_child_fork(cm_child *child, void (*run)(void *context, int output), void *context,
                   cm_error *err);

/** Collects the output of the children that run until one ends, and returns its index. Between 1
 *  and CM_MOST_CHILDREN must be running. Once `stop` is requested they are killed. */
size_t cm_child_wait_any(cm_child *children, size_t count, const cm_stop *stop);
