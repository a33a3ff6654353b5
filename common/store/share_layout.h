#pragma once

#include "store/store.h"

/** A program knows where its code lies in the file, and its debug file has the names. Whichever of
 *  the two mappings lacks the layout is rewritten with the other's, so that either may win.
 *  A new `held` is stored. A new `offered` is put in `scratch`, and `bytes` then points to it. */
bool cm_store_share_layout(cm_store *store, cm_store_entry *held, cm_store_entry *offered,
                           cm_str *bytes, cm_buf *scratch, cm_error *err);
