// What every step of a walk works with: a frame's registers, and the files of its thread's images.
#pragma once

#include "symmap/reader.h"
#include "symmap/unwind_reader.h"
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
    cm_word_class word = value.from == CM_FROM_STACK_POINTER || value.from == CM_FROM_RULE
                             ? (cm_word_class){.kind = CM_WORD_STACK, value.value}
                             : cm_walk_dependencies_look(dependencies, value);
    dependencies->is_incomplete |= word.kind != CM_WORD_STACK && word.kind != CM_WORD_UNKNOWN;
    return word.address;
}

static inline cm_value cm_on_stack(uint64_t address) {
    return (cm_value){address, 0, CM_FROM_STACK_POINTER};
}

/** Where a walk gets an image's files. Each gives NULL for an image that has none. */
typedef struct {
    cm_unwind_table *(*rules)(cm_module *module, void *context);
    cm_symmap *(*mapping)(cm_module *module, void *context);
    bool (*is_system)(cm_module *module, void *context);
    void *context;
    cm_arena *arena; // As for cm_symmap_answer.
} cm_walk_sources;

typedef struct {
    cm_walk_dependencies *dependencies;
    const cm_thread_context *thread;
    const cm_walk_sources *sources;
    size_t *words_to_scan; // What is left of the thread's budget.
} cm_walker;

/** NULL for no module, or for one that has no rules. */
cm_unwind_table *cm_walker_rules_of(const cm_walker *walker, cm_module *module);
bool cm_walker_is_system(const cm_walker *walker, cm_module *module);
/** Takes from the thread's budget, and tells whether there was enough. */
bool cm_walker_spend(const cm_walker *walker, size_t words);
/** Whether the rule at this return address is for a signal frame. */
bool cm_walker_is_trampoline(const cm_walker *walker, cm_word_class address);
/** Empty where the frame's instruction has no rule. */
cm_str cm_walker_rule_at(const cm_walker *walker, cm_word_class pc, bool is_exact);
/** Whether the byte before the address is code, as far as the image's files tell. */
bool cm_walker_may_return_to(const cm_walker *walker, cm_word_class address);
/** The function that the mapping has there, or nothing. */
cm_str cm_walker_function_at(const cm_walker *walker, cm_word_class address, bool is_exact);
/** Gives the caller the registers that survive a call. */
void cm_walker_inherit(const cm_walker *walker, const cm_frame_state *frame,
                       cm_frame_state *caller);
