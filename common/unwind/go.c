// Go's runtime moves between stacks and fakes calls, and its unwind rules tell of neither.
#include "unwind/steps.h"

enum { MOST_RECORDS = 1024 };

bool cm_go_is_in_runtime(const cm_walker *walker, const cm_frame_state *frame) {
    return cm_str_starts(cm_walker_function_at(walker, frame->pc, frame->is_exact), "runtime.");
}

bool cm_go_call_is_faked(const cm_walker *walker, const cm_frame_state *frame) {
    cm_str name = cm_walker_function_at(walker, frame->pc, frame->is_exact);
    return cm_str_is(name, "runtime.sigpanic") || cm_str_is(name, "runtime.asyncPreempt");
}

bool cm_go_has_switched_stacks(const cm_walker *walker, const cm_frame_state *frame) {
    cm_str name = cm_walker_function_at(walker, frame->pc, frame->is_exact);
    return !frame->is_exact &&
           (cm_str_is(name, "runtime.systemstack") || cm_str_is(name, "runtime.asmcgocall") ||
            cm_str_is(name, "runtime.mcall") || cm_str_is(name, "runtime.morestack"));
}

// The rules do not restore the frame pointer, so it is still some callee's. Its chain leads through
// the callees' records to the first one that is not theirs.
cm_caller cm_step_to_goroutine(const cm_walker *walker, const cm_frame_state *frame,
                               cm_frame_state *caller) {
    cm_thread_context thread = *walker->thread;
    const cm_cpu *cpu = thread.cpu;
    cm_span callees = {thread.stack.start, frame->sp - thread.stack.start};
    uint64_t record = frame->slots[cpu->fp].value;
    walker->dependencies->is_incomplete = true;
    for (int i = 0; i < MOST_RECORDS && cm_span_holds(callees, record); i++)
        record = cm_thread_context_word(&thread, record).value;
    if (thread.dump->arch != CM_ARCH_X86_64 || cm_span_holds(callees, record))
        return CM_CALLER_UNKNOWN;
    thread.stack = cm_dump_stack(thread.dump, record).span;
    *caller = (cm_frame_state){
        .pc = cm_thread_context_classify(&thread,
                                         cm_thread_context_word(&thread, record + cpu->word)),
        .sp = record + (uint64_t)2 * cpu->word,
        .trust = CM_TRUST_FP,
    };
    caller->slots[cpu->fp] = cm_thread_context_word(&thread, record);
    return caller->pc.kind == CM_WORD_CODE ? CM_CALLER_FOUND : CM_CALLER_UNKNOWN;
}
