// How 32-bit Windows describes a frame: in a PDB's frame data, and in Breakpad's STACK WIN records.
#pragma once

#include "symmap/unwind_rule.h"

typedef struct {
    uint32_t parameter_size, saved_size, local_size;
    // Assignments in postfix. The older records have none, and the next two instead.
    cm_str program;
    bool saves_ebp, has_frame_pointer;
} cm_frame_data;

/** Replaces what `rule` holds, and leaves it empty if the program cannot be read. */
void cm_frame_data_compile(const cm_frame_data *frame, cm_buf *rule);
