#include "groups/db/sample.h"

#include <jansson.h>

#include "base/json_tree.h"

static void read_sample(cm_json *json, cm_sample *sample, cm_arena *arena) {
    const cm_json_node *t =
        cm_json_tree_read(json, sample->stored, (const char *const[]){NULL}, arena, &(cm_error){0});
    if (!t)
        return;
    sample->id = cm_json_text_at(t, "id");
    sample->release = cm_json_text_at(t, "release");
    sample->reason = cm_json_text_at(t, "reason");
    sample->fault_address = cm_json_text_at(t, "fault_address");
    sample->os = cm_json_text_at(t, "os");
    sample->arch = cm_json_text_at(t, "arch");
    sample->message = cm_json_text_at(t, "message");
    sample->failure = cm_json_text_at(t, "failure");
    sample->is_provisional = cm_json_true_at(t, "provisional");
    sample->is_truncated = cm_json_true_at(t, "truncated");
    const cm_json_node *frames = cm_json_at(t, "frames");
    for (uint32_t i = 0; i < frames->count; i++) {
        t = &frames->items[i];
        CM_ROWS_PUSH(arena, &sample->frames,
                     (cm_sample_frame){cm_json_text_at(t, "function"), cm_json_text_at(t, "file"),
                                       cm_json_text_at(t, "line"), cm_json_text_at(t, "image"),
                                       cm_json_text_at(t, "offset|address"),
                                       cm_json_text_at(t, "trust"), cm_json_true_at(t, "inline"),
                                       cm_json_true_at(t, "ambiguous")});
    }
}

cm_samples cm_query_samples(cm_db *db, int64_t group, cm_arena *arena) {
    CM_AUTO(cm_json) json = cm_json_create();
    cm_samples samples = {0};
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT crash, time, result FROM samples WHERE grp = ? ORDER BY time DESC",
                    CM_INT(group));
    while (cm_db_next(db, rows)) {
        cm_sample sample = {cm_db_int(rows, 0), cm_db_int(rows, 1),
                            .stored = cm_db_text(rows, 2, arena)};
        read_sample(json, &sample, arena);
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
