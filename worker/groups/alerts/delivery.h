// Sends the database's queued alerts to the webhook and by mail, each at least once. Each of the
// two has a thread of its own, so that one cannot hold up the other. Many at once become one
// summary.
#pragma once

#include "groups/alerts/formats.h"
#include "groups/alerts/mail.h"
#include "process/stop.h"

typedef struct {
    const char *webhook; // May be NULL.
    cm_alert_format format;
    const char *routing_key;
    cm_mail_config mail;  // Its server may be NULL.
    const char *page_url; // May be NULL.
} cm_delivery_config;

typedef struct cm_delivery cm_delivery;

/** Opens connections of its own to the database. Borrows `config` and `stop`, which may be NULL.
 * Once `stop` is requested it sends nothing more, and alerts wait for the next run. */
cm_delivery *cm_delivery_create(const char *db_path, const cm_delivery_config *config,
                                const cm_stop *stop, cm_error *err);
/** Ends the threads, and tries once more. Fails if alerts still wait. */
bool cm_delivery_finish(cm_delivery *delivery, cm_error *err);
/** Accepts NULL. It waits for the threads, which may be waiting for another connection's lock. */
void cm_delivery_destroy(cm_delivery *delivery);
