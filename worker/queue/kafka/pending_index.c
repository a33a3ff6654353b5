#include "queue/kafka/pending_index.h"

enum { DELETED = -1 };

void cm_pending_index_deinit(cm_pending_index *index) {
    free(index->partitions.items);
    cm_string_set_deinit(&index->keys);
    free(index->offsets.items);
    cm_string_set_deinit(&index->images);
    cm_buf_deinit(&index->scratch);
    *index = (cm_pending_index){0};
}

cm_pending_partition *cm_pending_index_partition(cm_pending_index *index, size_t number) {
    while (index->partitions.count <= number)
        CM_VEC_PUSH(&index->partitions, (cm_pending_partition){0});
    return &index->partitions.items[number];
}

static int64_t *offset_at(cm_pending_index *index, cm_str whole_key) {
    uint32_t number = cm_string_set_add(&index->keys, whole_key);
    while (index->offsets.count <= number)
        CM_VEC_PUSH(&index->offsets, DELETED);
    return &index->offsets.items[number];
}

static int64_t *last_offset(cm_pending_index *index, int32_t partition, cm_str key) {
    index->scratch.size = 0;
    cm_buf_add_bytes(&index->scratch, &partition, sizeof partition);
    cm_buf_add_str(&index->scratch, key);
    return offset_at(index, cm_buf_str(&index->scratch));
}

void cm_pending_index_note(cm_pending_index *index, const cm_message *record) {
    cm_pending_partition *in = cm_pending_index_partition(index, record->partition);
    *last_offset(index, record->partition, record->key) =
        record->value.data ? record->offset : DELETED;
    in->noted_end = record->offset + 1;
    if (record->value.size)
        in->reports_end = record->offset + 1;
}

static bool waits_for_any(cm_str images, const cm_string_set *wanted) {
    for (cm_str id; (id = cm_str_next_word(&images)).size;)
        if (cm_string_set_find(wanted, id, &(uint32_t){0}))
            return true;
    return false;
}

bool cm_pending_index_is_due(cm_pending_index *index, const cm_message *record, cm_str images) {
    if (!record->value.size ||
        *last_offset(index, record->partition, record->key) != record->offset)
        return false;
    return record->offset >= cm_pending_index_partition(index, record->partition)->rewound_end ||
           !images.size || waits_for_any(images, &index->images);
}

// A process that watches for months would otherwise keep every key that it ever saw.
static void drop_deleted_keys(cm_pending_index *index) {
    cm_pending_index old = {.keys = index->keys};
    int64_t *offsets = index->offsets.items;
    size_t count = index->offsets.count;
    index->keys = (cm_string_set){0};
    memset(&index->offsets, 0, sizeof index->offsets);
    for (uint32_t number = 1; number < count; number++)
        if (offsets[number] != DELETED)
            *offset_at(index, cm_string_set_get(&old.keys, number)) = offsets[number];
    free(offsets);
    cm_pending_index_deinit(&old);
}

void cm_pending_index_rewind(cm_pending_index *index, const cm_string_set *images) {
    drop_deleted_keys(index);
    cm_string_set_deinit(&index->images);
    for (uint32_t i = 1; images && i < cm_string_set_count(images); i++)
        cm_string_set_add(&index->images, cm_string_set_get(images, i));
    for (size_t i = 0; i < index->partitions.count; i++) {
        cm_pending_partition *in = &index->partitions.items[i];
        in->rewound_end = images ? in->given_end : 0;
        in->given_end = 0;
    }
}

void cm_pending_index_set(cm_pending_index *index, int32_t partition, cm_str key, bool exists) {
    *last_offset(index, partition, key) = exists ? INT64_MAX : DELETED;
}

bool cm_pending_index_has(cm_pending_index *index, int32_t partition, cm_str key) {
    return *last_offset(index, partition, key) != DELETED;
}
