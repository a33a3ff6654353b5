// Writes down in the store which images this process's crashes have, on a thread of its own.
#pragma once

#include "store/store.h"

typedef struct cm_use_log cm_use_log;

/** Borrows the store. */
cm_use_log *cm_use_log_create(cm_store *store);
/** Writes the last ones. Accepts NULL. */
void cm_use_log_destroy(cm_use_log *log);
CM_DEFINE_DROP(cm_use_log)
