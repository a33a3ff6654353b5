// An alert as each service wants it. Users' text stays text in all of them, and is cut to fit.
#pragma once

#include "base/json_out.h"

typedef enum {
    CM_ALERT_JSON,
    CM_ALERT_SLACK,
    CM_ALERT_DISCORD,
    CM_ALERT_TEAMS,
    CM_ALERT_PAGERDUTY,
    CM_ALERT_FORMAT_COUNT
} cm_alert_format;

#define CM_ALERT_FORMAT_NAMES "json|slack|discord|teams|pagerduty"

/** One alert for many, which takes the array. It may hold fewer than `count`. `page_url` may be
 * NULL. */
json_t *cm_alert_summary(json_t *alerts, int64_t count, const char *id, const char *page_url);

/** Its plain text, which may have several lines. */
cm_str cm_alert_title(const json_t *alert);
cm_str cm_alert_url(const json_t *alert);
/** `routing_key` is PagerDuty's. */
void cm_alert_write(json_t *alert, cm_alert_format format, const char *routing_key, cm_buf *out);
