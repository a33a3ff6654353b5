// Lets a test set this program's clock wrong. Files keep getting the right time.
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Atomic int64_t seconds_ahead;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name,misc-definitions-in-headers)
int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME)
        time->tv_sec += seconds_ahead;
    return status;
}
