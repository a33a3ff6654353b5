// Alerts, as rows of the database. Their bodies wait there until the webhook has taken them.
#pragma once

#include "groups/db/db.h"

typedef struct {
    uint64_t spike_least;  // The crashes that an hour needs to be a spike,
    uint64_t spike_factor; // and how many times the group's usual hour.
    bool wants_alerts;
    const char *page_url; // For links in alerts, or NULL.
} cm_mark_settings;

/** Raises the alert of a family or an unresolved id once for each `number`. For "new" and "back"
 *  that is a release, which must be current. A number is used up even if the settings want no
 *  alerts. Returns whether this call used it up. */
bool cm_alerts_raise(cm_db *db, const cm_mark_settings *settings, int64_t group, const char *mark,
                     int64_t number);
/** Waiting alerts hold a copy of their family. This renews the copies, and drops the alerts of
 *  releases that are gone. */
void cm_alerts_renew(cm_db *db);
