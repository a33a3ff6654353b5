// Runs this program again, for work that may be lost. A process with threads cannot simply fork.
#pragma once

#include "base/file.h"
#include "symbols/limits.h"

/** All zero is empty. */
typedef struct {
    CM_VEC(char *) variables;
    cm_file output; // What it wrote to stdout.
    int status;     // As `wait` gives it.
} cm_subprocess;

void cm_subprocess_deinit(cm_subprocess *child);

/** Each gives a flag as its CRASHMILL_ variable, because other users can read a command line. Ours
 *  are not passed on. */
void cm_subprocess_set(cm_subprocess *child, const char *name, cm_str value);
void cm_subprocess_set_number(cm_subprocess *child, const char *name, uint64_t value);
void cm_subprocess_set_limits(cm_subprocess *child, const cm_limits *limits);

/** Waits for its end, and kills it if we are told to stop. `input` may be -1. Fails only if it
 *  cannot be started. */
bool cm_subprocess_run(cm_subprocess *child, char *const *words, int input, cm_error *err);

/** Whether the line is a refusal, as --json prints one. If so, `err` holds it. */
bool cm_read_refusal(cm_str line, cm_error *err);
