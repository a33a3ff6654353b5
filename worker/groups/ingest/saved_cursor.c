#include "groups/ingest/saved_cursor.h"

#include <stdio.h>

void cm_saved_cursor_load(cm_db *db, cm_result_cursor *cursor) {
    cm_db_value queue = CM_TEXT(cm_str_of(cursor->queue_id)),
                topic = CM_TEXT(cm_str_of(cursor->topic));
    sqlite3_stmt *rows = cm_db_query(
        db,
        "SELECT part, next, mark FROM offsets LEFT JOIN bookmarks USING (cluster, topic, part)"
        " WHERE cluster = ? AND topic = ? ORDER BY part",
        queue, topic);
    while (cm_db_next(db, rows)) {
        while ((int64_t)cursor->places.count <= cm_db_int(rows, 0))
            CM_VEC_PUSH(&cursor->places, (cm_result_place){0});
        cm_result_place *place = &CM_VEC_LAST(&cursor->places);
        place->next = cm_db_int(rows, 1);
        snprintf(place->bookmark, sizeof place->bookmark, "%.*s", CM_STR_ARG(cm_db_bytes(rows, 2)));
    }
}

void cm_saved_cursor_save(cm_db *db, const cm_result_cursor *cursor) {
    cm_db_value queue = CM_TEXT(cm_str_of(cursor->queue_id)),
                topic = CM_TEXT(cm_str_of(cursor->topic));
    cm_db_run(db, "DELETE FROM offsets WHERE cluster = ? AND topic = ?", queue, topic);
    for (size_t i = 0; i < cursor->places.count; i++) {
        const cm_result_place *place = &cursor->places.items[i];
        if (!place->next)
            continue;
        cm_db_run(db, "INSERT INTO offsets VALUES(?, ?, ?, ?)", queue, topic, CM_INT(i),
                  CM_INT(place->next));
        cm_db_run(db, "INSERT OR REPLACE INTO bookmarks VALUES(?, ?, ?, ?)", queue, topic,
                  CM_INT(i), CM_TEXT(cm_str_of(place->bookmark)));
    }
}
