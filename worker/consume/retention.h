// Removes, in the background, the large reports that have been in the store for too long.
#pragma once

#include "process/stop.h"
#include "store/store.h"

typedef struct cm_retention cm_retention;

/** Borrows both. With 0 days it gives NULL. */
cm_retention *cm_retention_create(cm_store *store, unsigned days, const cm_stop *stop);
/** Accepts NULL. */
void cm_retention_destroy(cm_retention *retention);
