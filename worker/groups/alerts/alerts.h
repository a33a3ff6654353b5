// Alerts, as rows of the database. Their bodies wait there until the webhook has taken them.
#pragma once

#include "groups/db/db.h"

typedef struct {
    uint64_t spike_least;  // The crashes that an hour needs to be a spike,
    uint64_t spike_factor; // and how many times the group's usual hour.
    bool wants_alerts;
    const char *page_url; // For links in alerts, or NULL.
} cm_mark_settings;

/** Raises a mark's alert once for each occasion: a current release, or with `release` 0 the start
 *  of a spike. An occasion is used up even if the settings want no alerts. */
void cm_alerts_raise(cm_db *db, const cm_mark_settings *settings, int64_t group, const char *mark,
                     int64_t release);
/** Waiting alerts hold a copy of their group. This renews the copies, and drops the alerts of
 *  releases that are gone. */
void cm_alerts_renew(cm_db *db);
