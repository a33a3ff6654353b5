// Which records on the pending topic are due to be given out. Compaction is lazy, so the topic is
// read twice: first to learn each key's last record, and then for those records.
//
// A record with an empty value holds no report. It says that a rejected report has been published.
#pragma once

#include "base/string_set.h"
#include "queue/message.h"

typedef struct {
    int64_t noted_end;   // The first offset that has not been noted.
    int64_t reports_end; // No record from here on holds a report.
    int64_t given_end;   // The first offset that this reading has not given.
    int64_t rewound_end; // Below this, an earlier reading has given all.
} cm_pending_partition;

/** All zero is empty. */
typedef struct {
    CM_VEC(cm_pending_partition) partitions;
    cm_string_set keys;      // Each behind the number of its partition.
    CM_VEC(int64_t) offsets; // By the key's number. Negative once it is deleted.
    cm_string_set images;    // What the last rewind asked for.
    cm_buf scratch;
} cm_pending_index;

void cm_pending_index_deinit(cm_pending_index *index);
cm_pending_partition *cm_pending_index_partition(cm_pending_index *index, size_t number);

/** For the first reading, in each partition's order. */
void cm_pending_index_note(cm_pending_index *index, const cm_message *record);
/** For the second. `images` are those that the record waits for, or empty for all. */
bool cm_pending_index_is_due(cm_pending_index *index, const cm_message *record, cm_str images);
/** As cm_backlog's. */
void cm_pending_index_rewind(cm_pending_index *index, const cm_string_set *images);

/** For our own writes, which a reading may not see at once. */
void cm_pending_index_set(cm_pending_index *index, int32_t partition, cm_str key, bool exists);
bool cm_pending_index_has(cm_pending_index *index, int32_t partition, cm_str key);
