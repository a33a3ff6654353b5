#include "queue/kafka/pending_index.h"

void cm_pending_index_deinit(cm_pending_index *index) {
    cm_string_set_deinit(&index->keys);
    free(index->offsets.items);
    cm_buf_deinit(&index->scratch);
    *index = (cm_pending_index){0};
}

static int64_t *offset_at(cm_pending_index *index, cm_str whole_key) {
    uint32_t number = cm_string_set_add(&index->keys, whole_key);
    while (index->offsets.count <= number)
        CM_VEC_PUSH(&index->offsets, CM_PENDING_DELETED);
    return &index->offsets.items[number];
}

static cm_str whole_key(cm_pending_index *index, int32_t partition, cm_str key) {
    index->scratch.size = 0;
    cm_buf_add_bytes(&index->scratch, &partition, sizeof partition);
    cm_buf_add_str(&index->scratch, key);
    return cm_buf_str(&index->scratch);
}

void cm_pending_index_set(cm_pending_index *index, int32_t partition, cm_str key, int64_t offset) {
    *offset_at(index, whole_key(index, partition, key)) = offset;
}

int64_t cm_pending_index_get(cm_pending_index *index, int32_t partition, cm_str key) {
    return *offset_at(index, whole_key(index, partition, key));
}

void cm_pending_index_prune(cm_pending_index *index) {
    cm_pending_index kept = {0};
    for (uint32_t number = 1; number < index->offsets.count; number++)
        if (index->offsets.items[number] != CM_PENDING_DELETED)
            *offset_at(&kept, cm_string_set_get(&index->keys, number)) =
                index->offsets.items[number];
    cm_pending_index_deinit(index);
    *index = kept;
}
