// Which signatures and families are new in a release, back after a quiet one, or spiking. The
// writer flags each group that it changes as stale, and cm_marks_update judges those. regrouped.h
// tells a new bug from an old one under other rules. alerts.h stores an alert for each mark of a
// family or an unresolved id, and delivery.h sends it.
#pragma once

#include "groups/alerts/alerts.h"

/** Arranges the families, marks the groups that changed, queues their alerts, and commits. Call it
 *  only once all that is known has been counted: half of a backlog makes old groups look new. */
bool cm_marks_update(cm_db *db, const cm_mark_settings *settings, cm_error *err);
