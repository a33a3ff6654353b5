// A frame's registers, while its thread is walked.
#pragma once

#include "symmap/unwind_rule.h"
#include "unwind/evidence.h"

typedef struct {
    cm_value slots[CM_SLOT_COUNT];
    cm_sight pc;
    uint64_t sp;
    cm_trust trust;
    bool is_exact;    // It was interrupted, so `pc` is no return address.
    bool sp_is_loose; // arm64's frame pointer says only that `sp` is at least this.
} cm_frame_state;

/** For a value that addresses are worked out from. Unless it points into the stack, the walk will
 *  not hold at another load address. */
static inline uint64_t cm_use_as_base(cm_evidence *evidence, cm_value value) {
    cm_sight sight = value.from == CM_FROM_STACK_POINTER || value.from == CM_FROM_RULE
                         ? (cm_sight){.kind = CM_SIGHT_STACK, value.value}
                         : cm_evidence_look(evidence, value);
    evidence->is_incomplete |= sight.kind != CM_SIGHT_STACK && sight.kind != CM_SIGHT_UNKNOWN;
    return sight.address;
}

static inline cm_value cm_on_stack(uint64_t address) {
    return (cm_value){address, 0, CM_FROM_STACK_POINTER};
}
