// Delivers the database's queued alerts, each at least once, from a thread of its own.
#pragma once

#include "groups/db/db.h"
#include "process/stop.h"

typedef struct cm_webhook cm_webhook;

/** Opens a connection of its own to the database. Borrows `url` and `stop`, which may be NULL. Once
 *  `stop` is requested it posts nothing more, and alerts wait for the next run. */
cm_webhook *cm_webhook_create(const char *db_path, const char *url, const cm_stop *stop,
                              cm_error *err);
/** Ends the thread, and tries once more. Fails if alerts still wait. Accepts NULL. */
bool cm_webhook_finish(cm_webhook *webhook, cm_error *err);
/** Accepts NULL. It waits for the thread, which may be waiting for another connection's lock. */
void cm_webhook_destroy(cm_webhook *webhook);
CM_DEFINE_DROP(cm_webhook)
