// Which record on the pending topic is the last for each key. All zero is empty.
#pragma once

#include "base/buf.h"
#include "base/string_set.h"

typedef struct {
    cm_string_set keys;      // Each behind the number of its partition.
    CM_VEC(int64_t) offsets; // By the key's number. Negative once it is deleted.
    cm_buf scratch;
} cm_pending_index;

enum { CM_PENDING_DELETED = -1 };

void cm_pending_index_deinit(cm_pending_index *index);
void cm_pending_index_set(cm_pending_index *index, int32_t partition, cm_str key, int64_t offset);
/** CM_PENDING_DELETED for a key that was never set, too. */
int64_t cm_pending_index_get(cm_pending_index *index, int32_t partition, cm_str key);
/** Frees the memory of deleted keys. */
void cm_pending_index_prune(cm_pending_index *index);
