// The ways from a frame to its caller. Each fills `caller`, which starts as all zero.
#pragma once

#include "unwind/walker.h"

typedef enum { CM_CALLER_UNKNOWN, CM_CALLER_FOUND, CM_CALLER_NONE } cm_caller;

cm_caller cm_step_by_rule(const cm_walker *walker, cm_str rule, const cm_frame_state *frame,
                          cm_frame_state *caller);
/** For a function that has not touched the stack. */
cm_caller cm_step_from_leaf(const cm_walker *walker, const cm_frame_state *frame,
                            cm_frame_state *caller);
/** For an interrupted function whose rule, if it has one, may not hold yet. `later` is the return
 *  address by that rule or by the frame pointer. */
cm_caller cm_step_from_prologue(const cm_walker *walker, const cm_frame_state *frame,
                                cm_word_class later, cm_frame_state *caller);
/** For a thread's first frame, if the dump holds its code and that only returns. */
cm_caller cm_step_from_epilogue(const cm_walker *walker, const cm_frame_state *frame,
                                cm_frame_state *caller);
/** Knows the kernel's signal frames by their shape. */
cm_caller cm_step_through_signal(const cm_walker *walker, const cm_frame_state *frame,
                                 cm_frame_state *caller);
/** Whether the signal frame at `sp` may be a crash's: it has its own stack, or follows a trap. */
bool cm_signal_frame_is_of_fault(const cm_walker *walker, uint64_t sp,
                                 const cm_frame_state *interrupted);
/** For code that was interrupted before it touched the stack, if a known call may lead there. */
cm_caller cm_step_from_call(const cm_walker *walker, const cm_frame_state *frame,
                            cm_frame_state *caller);
/** For a system library with no rules, on x86-64. It skips the library's other frames. */
cm_caller cm_step_from_library(const cm_walker *walker, const cm_frame_state *frame,
                               cm_frame_state *caller);
cm_caller cm_step_by_frame_pointer(const cm_walker *walker, const cm_frame_state *frame,
                                   cm_frame_state *caller);
cm_caller cm_step_by_scanning(const cm_walker *walker, const cm_frame_state *frame,
                              cm_frame_state *caller);

bool cm_go_is_in_runtime(const cm_walker *walker, const cm_frame_state *frame);
/** Whether a signal handler made it look as if the interrupted code had called this frame. */
bool cm_go_call_is_faked(const cm_walker *walker, const cm_frame_state *frame);
/** Whether the frame's caller is on a goroutine's stack, and its callees are on the system's. */
bool cm_go_has_switched_stacks(const cm_walker *walker, const cm_frame_state *frame);
cm_caller cm_step_to_goroutine(const cm_walker *walker, const cm_frame_state *frame,
                               cm_frame_state *caller);
