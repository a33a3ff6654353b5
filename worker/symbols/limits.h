// Debug files come from anywhere, so they are converted in a process that may be lost.
#pragma once

#include "cli/arguments.h"

extern const cm_flag cm_flag_convert_memory, cm_flag_convert_timeout;

typedef struct {
    uint64_t memory_mib, seconds;
} cm_limits;

bool cm_limits_from_flags(const cm_arguments *args, cm_limits *limits, cm_error *err);
/** For the child: it also ends when its parent does. */
void cm_limits_apply(const cm_limits *limits);
/** Fails with the cause if a child's wait status says that it did not finish. */
bool cm_limits_check_status(const cm_limits *limits, int status, cm_error *err);
