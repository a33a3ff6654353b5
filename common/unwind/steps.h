// The ways from a frame to its caller. Each fills `caller`, which starts as all zero.
#pragma once

#include "unwind/state.h"
#include "unwind/walk.h"

typedef struct {
    cm_walk_dependencies *dependencies;
    const cm_thread_context *thread_context;
    const cm_walk_sources *sources;
    size_t *words_to_scan; // What is left of the thread's budget.
} cm_walker;

typedef enum { CM_CALLER_UNKNOWN, CM_CALLER_FOUND, CM_CALLER_NONE } cm_caller;

/** Empty where the frame's instruction has no rule. */
cm_str cm_walker_rule_at(const cm_walker *walker, cm_word_class pc, bool is_exact);
/** Whether the byte before the address is code, as far as the image's files tell. */
bool cm_walker_may_return_to(const cm_walker *walker, cm_word_class address);
/** The function that the mapping has there, or nothing. */
cm_str cm_walker_function_at(const cm_walker *walker, cm_word_class address, bool is_exact);
/** Gives the caller the registers that survive a call. */
void cm_walker_inherit(const cm_walker *walker, const cm_frame_state *frame,
                       cm_frame_state *caller);

cm_caller cm_step_by_rule(const cm_walker *walker, cm_str rule, const cm_frame_state *frame,
                          cm_frame_state *caller);
/** For a function that has not touched the stack. */
cm_caller cm_step_from_leaf(const cm_walker *walker, const cm_frame_state *frame,
                            cm_frame_state *caller);
/** For an interrupted function whose rule, if it has one, may not hold yet. `later` is the return
 *  address by that rule or by the frame pointer. */
cm_caller cm_step_from_prologue(const cm_walker *walker, const cm_frame_state *frame,
                                cm_word_class later, cm_frame_state *caller);
/** Knows the kernel's signal frames by their shape. */
cm_caller cm_step_through_signal(const cm_walker *walker, const cm_frame_state *frame,
                                 cm_frame_state *caller);
cm_caller cm_step_by_frame_pointer(const cm_walker *walker, const cm_frame_state *frame,
                                   cm_frame_state *caller);
cm_caller cm_step_by_scanning(const cm_walker *walker, const cm_frame_state *frame,
                              cm_frame_state *caller);
