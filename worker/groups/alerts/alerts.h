// Alerts, as rows of the database. Their bodies wait there until they have been delivered.
#pragma once

#include "groups/alerts/spikes.h"

typedef struct {
    cm_spike_rule spike;
    unsigned alert_kinds; // A bit for each cm_kind. 0 wants no alerts.
    const char *page_url; // For links in alerts, or NULL.
} cm_mark_settings;

/** Raises the alert of a family or an unresolved id once for each `number`. For "new" and "back"
 *  that is a release, which must be current, or 0 for a first crash. A number is used up even if
 * the settings want no alerts, or the family is fixed or ignored. Returns whether this call used it
 * up. */
bool cm_alerts_raise(cm_db *db, const cm_mark_settings *settings, int64_t group, const char *mark,
                     int64_t number);
/** For a fix that has failed in a release, which may be 0. */
void cm_alerts_raise_regressed(cm_db *db, const cm_mark_settings *settings, int64_t family,
                               int64_t release);
/** Waiting alerts hold a copy of their family. This renews the copies, and drops the alerts of
 *  releases that are gone. */
void cm_alerts_renew(cm_db *db);
