// A spike starts in an hour with many crashes, and many times the mean of the day before. It lasts
// until two hours in a row no longer compare so with that day. After a week it is the new usual.
#pragma once

#include "groups/db/db.h"

enum { CM_USUAL_HOURS = 24, CM_SPIKE_HOURS = 7 * 24 + CM_USUAL_HOURS };

typedef struct {
    uint64_t least;  // The crashes that an hour needs,
    uint64_t factor; // and how many times the usual hour.
} cm_spike_rule;

/** The one that the marks were last updated with. */
cm_spike_rule cm_spike_rule_load(cm_db *db);

/** A group's crashes in each hour. The last is the present one. */
typedef struct {
    uint32_t counts[CM_SPIKE_HOURS];
} cm_spike_hours;

static inline int64_t cm_spike_first_hour(int64_t now) {
    return now / CM_HOUR + 1 - CM_SPIKE_HOURS;
}

typedef struct {
    int64_t since,
        until; // It ends then, unless more crashes come. Both are 0 if there is none now.
} cm_spike;

cm_spike cm_spike_find(cm_db *db, int64_t group, const cm_spike_hours *hours, cm_spike_rule rule,
                       int64_t now);
/** The same, by the group's sums. */
cm_spike cm_spike_of_group(cm_db *db, int64_t group, cm_spike_rule rule, int64_t now);
/** Keeps a crash that is typical of a family's spike as a sample. */
void cm_spike_keep_sample(cm_db *db, int64_t family, int64_t since);
