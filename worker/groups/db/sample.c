#include "groups/db/sample.h"

#include <jansson.h>

cm_samples cm_query_samples(cm_db *db, int64_t group, cm_arena *arena) {
    CM_AUTO(cm_json) json = cm_json_create();
    cm_samples samples = {0};
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT crash, time, result FROM samples WHERE grp = ? ORDER BY time DESC",
                    CM_INT(group));
    while (cm_db_next(db, rows)) {
        cm_sample sample = {cm_db_int(rows, 0), cm_db_int(rows, 1),
                            .stored = cm_db_text(rows, 2, arena)};
        if (cm_result_read_sample(json, sample.stored, arena, &sample.result, &(cm_error){0}))
            CM_ROWS_PUSH(arena, &samples, sample);
    }
    return samples;
}

cm_names cm_signature_names(cm_str stored, cm_arena *arena) {
    cm_names names = {0};
    json_t *array = json_loadb(stored.data, stored.size, JSON_ALLOW_NUL, NULL);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *name = json_array_get(array, i);
        CM_ROWS_PUSH(
            arena, &names,
            cm_arena_copy(arena, (cm_str){json_string_value(name), json_string_length(name)}));
    }
    json_decref(array);
    return names;
}
