// Which groups are new in a release, back after a quiet one, or spiking.
#pragma once

#include "groups/db/db.h"

typedef struct {
    uint64_t spike_least, spike_factor;
    bool wants_alerts;
    const char *page_url; // For links in alerts, or NULL.
} cm_mark_settings;

/** Marks the groups that changed, queues their alerts, and commits. Call it only once all that is
 *  known has been counted: half of a backlog makes old groups look new. */
bool cm_marks_update(cm_db *db, const cm_mark_settings *settings, cm_error *err);
