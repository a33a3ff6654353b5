#include "profile/profile.h"

#include "base/memory.h"

int cm_profile_stack_compare(const void *left, const void *right) {
    const cm_profile_stack *a = *(const cm_profile_stack *const *)left,
                           *b = *(const cm_profile_stack *const *)right;
    int order = CM_COMPARE(b->on_cpu + b->off_cpu, a->on_cpu + a->off_cpu);
    return order ? order : CM_COMPARE(a, b);
}

const cm_profile_stack **cm_profile_heaviest_first(const cm_profile *profile) {
    const cm_profile_stack **traces =
        (const cm_profile_stack **)cm_alloc(profile->trace_count, sizeof *traces);
    for (size_t i = 0; i < profile->trace_count; i++)
        traces[i] = &profile->traces[i];
    cm_sort((void *)traces, profile->trace_count, sizeof *traces, cm_profile_stack_compare);
    return traces;
}
