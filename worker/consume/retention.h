// Removes, in the background, the large reports that have been in the store for too long.
#pragma once

#include "cli/arguments.h"
#include "store/store.h"

extern const cm_flag cm_flag_report_retention;

typedef struct cm_retention cm_retention;

/** Borrows the store. Returns NULL for a wrong flag. */
cm_retention *cm_retention_create(const cm_arguments *args, cm_store *store, cm_error *err);
/** Accepts NULL. It asks the process to stop. */
void cm_retention_destroy(cm_retention *retention);
