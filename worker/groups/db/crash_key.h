// How a crash's project and id lead to its row.
#pragma once

#include "base/buf.h"
#include "base/hash.h"

typedef struct {
    int64_t key, check; // Where another crash has the key, a crash takes the next one that is free.
} cm_crash_key;

static inline cm_crash_key cm_crash_key_of(cm_str project, cm_str id, cm_buf *scratch) {
    scratch->size = 0;
    cm_buf_add_char(scratch, 'c'); // Stored keys are hashes of exactly these bytes.
    cm_buf_add_sized(scratch, project);
    cm_buf_add_sized(scratch, id);
    cm_hash identity = cm_hash_str(cm_buf_str(scratch));
    return (cm_crash_key){(int64_t)(identity.low >> 2), (int64_t)identity.high};
}
