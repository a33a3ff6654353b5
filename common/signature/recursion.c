#include "signature/recursion.h"

// How many frames from `start` on equal the one `period` further out.
static size_t echo_size(const cm_counted_frame *frames, size_t count, size_t start, size_t period) {
    size_t at = start;
    while (at + period < count && frames[at].identity == frames[at + period].identity)
        at++;
    return at - start;
}

size_t cm_fold_repeats(cm_counted_frame *frames, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        frames[kept++] = frames[i];
        for (size_t period = 1; period <= kept / 2; period++) {
            if (frames[kept - 1 - period].identity == frames[kept - 1].identity &&
                echo_size(frames, kept, kept - 2 * period, period) == period) {
                kept -= period;
                break;
            }
        }
    }
    return kept;
}

// Of the cycles that start here, the one that runs furthest: in "a a b a a b" that is not "a".
static size_t period_at(const cm_counted_frame *frames, size_t count, size_t start) {
    size_t best = 0, furthest = 0;
    for (size_t period = 1; start + 2 * period <= count && start + furthest < count; period++) {
        size_t echo = echo_size(frames, count, start, period);
        if (echo >= period && echo + period > furthest) {
            best = period;
            furthest = echo + period;
        }
    }
    return best;
}

static bool precedes(const cm_counted_frame *a, const cm_counted_frame *b, size_t count) {
    int order = 0;
    for (size_t i = 0; i < count && !order; i++) {
        order = cm_str_compare(a[i].target->name, b[i].target->name);
        order = order ? order : cm_str_compare(a[i].target->image_name, b[i].target->image_name);
    }
    return order < 0;
}

size_t cm_keep_innermost_cycle(cm_counted_frame *frames, size_t count) {
    for (size_t start = 0; start < count; start++) {
        size_t period = period_at(frames, count, start), first = start;
        if (!period)
            continue;
        for (size_t i = start + 1; i < start + period; i++)
            first = precedes(frames + i, frames + first, period) ? i : first;
        memmove(frames, frames + first, period * sizeof *frames);
        return cm_fold_repeats(frames, period);
    }
    return 0;
}
