// Delivers the database's queued alerts, each at least once, from a thread of its own.
#pragma once

#include "groups/db/db.h"
#include "process/stop.h"

typedef struct cm_webhook cm_webhook;

/** Borrows `url`. */
cm_webhook *cm_webhook_create(const char *db_path, const char *url, const cm_stop *stop,
                              cm_error *err);
/** Ends the thread, and tries once more. Fails if alerts still wait. Accepts NULL. */
bool cm_webhook_finish(cm_webhook *webhook, cm_error *err);
void cm_webhook_destroy(cm_webhook *webhook);
CM_DEFINE_DROP(cm_webhook)
