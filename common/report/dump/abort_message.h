// Why a program aborted, from its memory: glibc's last message, or an exception's what().
#pragma once

#include "model/dump.h"

typedef struct {
    cm_str text;        // Empty if there is none. It borrows the dump's bytes.
    cm_span sources[2]; // The memory that it takes to find the text again.
} cm_abort_message;

/** `sp` is the aborting thread's. Of the dump, only the regions and the CPU are read. */
cm_abort_message cm_abort_message_find(const cm_dump *dump, uint64_t sp);
