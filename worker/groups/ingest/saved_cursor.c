#include "groups/ingest/saved_cursor.h"

#include <stdio.h>

void cm_saved_cursor_load(cm_db *db, cm_result_cursor *cursor) {
    cm_db_value queue = CM_TEXT(cm_str_of(cursor->queue_id)),
                topic = CM_TEXT(cm_str_of(cursor->topic));
    sqlite3_stmt *rows = cm_db_query(
        db, "SELECT part, next FROM offsets WHERE cluster = ? AND topic = ? ORDER BY part", queue,
        topic);
    while (cm_db_next(db, rows)) {
        while ((int64_t)cursor->next.count < cm_db_int(rows, 0))
            CM_VEC_PUSH(&cursor->next, 0);
        CM_VEC_PUSH(&cursor->next, cm_db_int(rows, 1));
    }
    rows =
        cm_db_query(db, "SELECT mark FROM bookmarks WHERE cluster = ? AND topic = ?", queue, topic);
    while (cm_db_next(db, rows))
        snprintf(cursor->bookmark, sizeof cursor->bookmark, "%.*s",
                 CM_STR_ARG(cm_db_bytes(rows, 0)));
}

void cm_saved_cursor_save(cm_db *db, const cm_result_cursor *cursor) {
    cm_db_value queue = CM_TEXT(cm_str_of(cursor->queue_id)),
                topic = CM_TEXT(cm_str_of(cursor->topic));
    cm_db_run(db, "DELETE FROM offsets WHERE cluster = ? AND topic = ?", queue, topic);
    for (size_t i = 0; i < cursor->next.count; i++)
        if (cursor->next.items[i])
            cm_db_run(db, "INSERT INTO offsets VALUES(?, ?, ?, ?)", queue, topic, CM_INT(i),
                      CM_INT(cursor->next.items[i]));
    cm_db_run(db, "INSERT OR REPLACE INTO bookmarks VALUES(?, ?, 0, ?)", queue, topic,
              CM_TEXT(cm_str_of(cursor->bookmark)));
}
