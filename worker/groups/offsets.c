#include "groups/offsets.h"

void cm_offsets_deinit(cm_offsets *offsets) {
    for (size_t i = 0; i < offsets->count; i++)
        free(offsets->items[i].topic);
    free(offsets->items);
}

void cm_offsets_load(cm_offsets *offsets, cm_db *db, const char *cluster) {
    sqlite3_stmt *rows = cm_db_query(db, "SELECT topic, part, next FROM offsets WHERE cluster = ?",
                                     CM_TEXT(cm_str_of(cluster)));
    while (cm_db_next(db, rows)) {
        cm_str topic = cm_db_bytes(rows, 0);
        CM_VEC_PUSH(offsets, (cm_offset){cm_format("%.*s", (int)topic.size, topic.data),
                                         (int32_t)cm_db_int(rows, 1), cm_db_int(rows, 2),
                                         cm_db_int(rows, 2)});
    }
}

cm_offset *cm_offsets_at(cm_offsets *offsets, const char *topic, int32_t partition) {
    for (size_t i = 0; i < offsets->count; i++)
        if (offsets->items[i].partition == partition && strcmp(offsets->items[i].topic, topic) == 0)
            return &offsets->items[i];
    CM_VEC_PUSH(offsets, (cm_offset){cm_strdup(topic), .partition = partition});
    return &CM_VEC_LAST(offsets);
}

void cm_offsets_save(cm_offsets *offsets, cm_db *db, const char *cluster) {
    for (size_t i = 0; i < offsets->count; i++) {
        cm_offset *each = &offsets->items[i];
        if (each->next != each->saved)
            cm_db_run(db, "INSERT OR REPLACE INTO offsets VALUES(?, ?, ?, ?)",
                      CM_TEXT(cm_str_of(cluster)), CM_TEXT(cm_str_of(each->topic)),
                      CM_INT(each->partition), CM_INT(each->next));
        each->saved = each->next;
    }
}
