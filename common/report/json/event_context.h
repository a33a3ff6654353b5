// The fingerprint and the breadcrumbs, which our events and Sentry's write alike.
#pragma once

#include "base/json_tree.h"
#include "model/crash.h"

/** Leaves the crash's own where the event has none. */
void cm_event_context_read(const cm_json_node *event, cm_arena *arena, cm_crash *crash);
/** The `timestamp` of an event or a breadcrumb, which may be in seconds. */
cm_str cm_event_time_of(const cm_json_node *node, cm_arena *arena);

/** A list is a bare array, or an object that holds it as "values". */
static inline const cm_json_node *cm_event_list_at(const cm_json_node *event, const char *key) {
    const cm_json_node *list = cm_json_at(event, key);
    return list->type == CM_JSON_ARRAY ? list : cm_json_at(list, "values");
}
