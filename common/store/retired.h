// Entries that have left their record, or are about to. Their files stay until a removal has seen
// that nothing needs them, so a removal that is cut short can be finished by the next.
#pragma once

#include "store/record.h"

bool cm_retired_add(cm_backend *backend, const cm_store_entry *entry, cm_error *err);
/** Appends the entries of one image, the newest first. */
bool cm_retired_read(cm_backend *backend, const char *debug_id, cm_record *entries, cm_error *err);
bool cm_retired_read_all(cm_backend *backend, cm_record *entries, cm_error *err);
bool cm_retired_forget(cm_backend *backend, const char *debug_id, cm_error *err);
