#include "groups/ingest/offsets.h"

void cm_offsets_deinit(cm_offsets *offsets) { free(offsets->next.items); }

void cm_offsets_load(cm_offsets *offsets, cm_db *db) {
    cm_db_value cluster = CM_TEXT(cm_str_of(offsets->cluster));
    cm_db_value topic = CM_TEXT(cm_str_of(offsets->topic));
    sqlite3_stmt *rows = cm_db_query(
        db, "SELECT part, next FROM offsets WHERE cluster = ? AND topic = ?", cluster, topic);
    while (cm_db_next(db, rows))
        *cm_offsets_at(offsets, (int32_t)cm_db_int(rows, 0)) = cm_db_int(rows, 1);
    rows = cm_db_query(db, "SELECT mark FROM bookmarks WHERE cluster = ? AND topic = ?", cluster,
                       topic);
    while (cm_db_next(db, rows))
        offsets->bookmark = cm_bookmark_parse(cm_db_bytes(rows, 0));
}

int64_t *cm_offsets_at(cm_offsets *offsets, int32_t partition) {
    while (offsets->next.count <= (size_t)partition)
        CM_VEC_PUSH(&offsets->next, 0);
    return &offsets->next.items[partition];
}

void cm_offsets_save(cm_offsets *offsets, cm_db *db) {
    if (!offsets->has_changed)
        return;
    offsets->has_changed = false;
    cm_db_value cluster = CM_TEXT(cm_str_of(offsets->cluster));
    cm_db_value topic = CM_TEXT(cm_str_of(offsets->topic));
    cm_db_run(db, "DELETE FROM offsets WHERE cluster = ? AND topic = ?", cluster, topic);
    for (size_t i = 0; i < offsets->next.count; i++)
        if (offsets->next.items[i])
            cm_db_run(db, "INSERT INTO offsets VALUES(?, ?, ?, ?)", cluster, topic, CM_INT(i),
                      CM_INT(offsets->next.items[i]));
    CM_SCOPED(cm_buf) mark = {0};
    cm_bookmark_write(&offsets->bookmark, &mark);
    cm_db_run(db, "INSERT OR REPLACE INTO bookmarks VALUES(?, ?, 0, ?)", cluster, topic,
              CM_TEXT(cm_buf_str(&mark)));
}
