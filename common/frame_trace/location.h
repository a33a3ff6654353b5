// Where DWARF says that a variable is, and what a dump holds there.
#pragma once

#include "frame_trace/model.h"
#include "frame_trace/scopes.h"

/** A frame, as DWARF's expressions see it. */
typedef struct cm_live_frame {
    const cm_dump *dump;
    const cm_debug_info *info;        // NULL where no --debug-file is its image's.
    uint64_t bias;                    // From addresses as they were linked to the process's.
    uint64_t return_address, address; // As linked. The second lies within the instruction.
    cm_registers registers;
    uint64_t cfa;                       // 0 if it is not known.
    const struct cm_live_frame *caller; // NULL unless the walk is sure of one that made a call.
    const struct cm_live_frame *callee; // NULL for a frame that was interrupted.
} cm_live_frame;

/** Reads up to 8 bytes. `function` holds the frame's address. */
cm_variable_state cm_location_read(const cm_live_frame *frame, Dwarf_Die *function,
                                   Dwarf_Die *variable, size_t size, uint64_t *value);
