// A frame's registers, while its thread is walked.
#pragma once

#include "symmap/unwind_rule.h"
#include "unwind/dependencies.h"

typedef struct {
    cm_value slots[CM_SLOT_COUNT];
    cm_word_class pc;
    uint64_t sp;
    cm_trust trust;
    bool is_exact;    // It was interrupted, so `pc` is no return address.
    bool sp_is_loose; // arm64's frame pointer says only that `sp` is at least this.
} cm_frame_state;

/** For a value that addresses are worked out from. Unless it points into the stack, the walk will
 *  not hold at another load address. */
static inline uint64_t cm_use_as_base(cm_walk_dependencies *dependencies, cm_value value) {
    cm_word_class word_class = value.from == CM_FROM_STACK_POINTER || value.from == CM_FROM_RULE
                                   ? (cm_word_class){.kind = CM_WORD_STACK, value.value}
                                   : cm_walk_dependencies_look(dependencies, value);
    dependencies->is_incomplete |=
        word_class.kind != CM_WORD_STACK && word_class.kind != CM_WORD_UNKNOWN;
    return word_class.address;
}

static inline cm_value cm_on_stack(uint64_t address) {
    return (cm_value){address, 0, CM_FROM_STACK_POINTER};
}
