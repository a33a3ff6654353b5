#include "queue/progress.h"

#include <stdio.h>

static size_t count_found_images(const cm_crash *crash) {
    size_t found = 0;
    for (size_t i = 0; i < crash->image_count; i++)
        found += crash->images[i].symbols && crash->images[i].symbols->state == CM_SYMBOLS_FOUND;
    return found;
}

void cm_progress_describe(const cm_outcome *outcome, char *text, size_t size) {
    snprintf(text, size, "%s@%u %zu", cm_failure_name(outcome->verdict->failure),
             outcome->verdict->failed_frame, count_found_images(outcome->crash));
}

static bool is_another_failure(const cm_outcome *outcome, cm_str before) {
    char text[64];
    cm_progress_describe(outcome, text, sizeof text);
    cm_str now = cm_str_of(text);
    bool has_other_cause = !cm_str_equal(cm_str_next_word(&now), cm_str_next_word(&before));
    uint64_t found_before = 0;
    (void)cm_str_to_decimal(before, &found_before);
    // An outage says nothing new about the crash.
    return count_found_images(outcome->crash) > found_before ||
           (has_other_cause && outcome->verdict->failure != CM_FAILURE_SOURCE_UNAVAILABLE);
}

bool cm_progress_is_news(const cm_outcome *outcome, const cm_labels *before) {
    const cm_verdict *verdict = outcome->verdict;
    if (!verdict)
        return false;
    if (verdict->failure)
        return !*before->signature_id && is_another_failure(outcome, cm_str_of(before->failure));
    return !verdict->provisional || strcmp(before->signature_id, verdict->signature_id) != 0;
}
