// A stack that a crash SDK walked itself, and sent beside a dump.
#pragma once

#include "base/str.h"

/** sentry-native walks no further. */
enum { CM_MOST_CLIENT_FRAMES = 128 };

/** Only the frames that unwind rules gave. The client had every library's. */
typedef struct {
    cm_str thread_id;
    bool has_crashed;
    const uint64_t *addresses; // Absolute, and innermost first.
    size_t count;
} cm_client_stack;

typedef struct {
    const cm_client_stack *items;
    size_t count;
} cm_client_stacks;
