#include "groups/db/sample.h"

#include <jansson.h>

#include "db/packed.h"
#include "groups/db/schema.h"
#include "result/writer.h"
#include "signature/normalise.h"

static void shorten(cm_json *json, cm_str whole, cm_buf *out) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_result result;
    if (cm_result_read(json, whole, CM_RESULT_WHOLE, &arena, &result, &(cm_error){0}))
        cm_result_write_sample(&result, out);
}

void cm_sample_shorten(cm_str packed, cm_buf *out) {
    CM_AUTO(cm_json) json = cm_json_create();
    CM_SCOPED(cm_arena) arena = {0};
    shorten(json, cm_unpack(packed, &arena), out);
}

bool cm_sample_read(cm_db *db, int64_t crash, cm_sample *sample, cm_arena *arena) {
    sqlite3_stmt *row = cm_db_query(
        db,
        "SELECT time, (SELECT result FROM samples WHERE crash = key),"
        " (SELECT bytes FROM results WHERE slot = crashes.slot) FROM crashes WHERE key = ?",
        CM_INT(crash));
    if (!cm_db_next(db, row))
        return false;
    CM_AUTO(cm_json) json = cm_json_create();
    *sample = (cm_sample){crash, cm_db_int(row, 0), .stored = cm_db_text(row, 1, arena)};
    if (cm_db_bytes(row, 2).size) {
        CM_SCOPED(cm_buf) text = {0};
        sample->whole = cm_unpack(cm_db_bytes(row, 2), arena);
        shorten(json, sample->whole, &text);
        sample->stored = cm_arena_copy(arena, cm_buf_str(&text));
    }
    sqlite3_reset(row);
    return sample->stored.size &&
           cm_result_read_sample(json, sample->stored, arena, &sample->result, &(cm_error){0});
}

bool cm_sample_read_slot(cm_db *db, int64_t slot, cm_sample *sample, cm_arena *arena) {
    int64_t crash = cm_db_run(db, "SELECT crash FROM results WHERE slot = ?", CM_INT(slot));
    return crash && cm_sample_read(db, crash, sample, arena);
}

cm_samples cm_query_samples(cm_db *db, int64_t group, int most, cm_arena *arena) {
    cm_samples samples = {0};
    sqlite3_stmt *rows =
        cm_db_query(db,
                    "SELECT crash FROM samples WHERE variant = ?1 OR variant IN" CM_VARIANTS_OF(
                        "?1") " ORDER BY time DESC, rowid DESC LIMIT ?2",
                    CM_INT(group), CM_INT(most));
    for (cm_sample sample; cm_db_next(db, rows);)
        if (cm_sample_read(db, cm_db_int(rows, 0), &sample, arena))
            CM_ROWS_PUSH(arena, &samples, sample);
    return samples;
}

int cm_sample_newest_first(const void *left, const void *right) {
    return CM_COMPARE(((const cm_sample *)right)->time, ((const cm_sample *)left)->time);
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

cm_names cm_query_bare_names(cm_db *db, int64_t signature, cm_arena *arena) {
    sqlite3_stmt *rows =
        cm_db_query(db, "SELECT signature FROM groups WHERE id = ?", CM_INT(signature));
    cm_names names = cm_signature_names(cm_db_first_text(db, rows, arena), arena);
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = cm_bare_name(names.items[i]);
    return names;
}

cm_str cm_bare_name(cm_str name) {
    size_t at = cm_str_find(name, "!");
    return at == name.size || cm_str_ends(cm_str_head(name, at), "operator")
               ? name
               : cm_str_skip(name, at + 1);
}

cm_str cm_name_of_function(cm_str function, cm_arena *arena) {
    CM_SCOPED(cm_buf) name = {0};
    cm_normalise(function, &name);
    return cm_arena_copy(arena, cm_buf_str(&name));
}

void cm_sample_add_names(const cm_sample *sample, cm_names *names, cm_arena *arena) {
    for (cm_call_cursor at = {0}; cm_thread_next_call(sample->result.crash->threads, &at);)
        if (at.location && at.location->function.size)
            CM_ROWS_PUSH(arena, names, cm_name_of_function(at.location->function, arena));
}

cm_culprit cm_sample_find(const cm_sample *sample, cm_str name, cm_arena *arena) {
    const cm_crash *crash = sample->result.crash;
    for (cm_call_cursor at = {0}; cm_thread_next_call(crash->threads, &at);) {
        if (!at.location || !cm_str_equal(cm_name_of_function(at.location->function, arena), name))
            continue;
        const cm_image *image = cm_frame_image(crash, at.frame);
        return (cm_culprit){*at.location, .image = image ? image->name : (cm_str){0}};
    }
    return (cm_culprit){0};
}

size_t cm_names_find(const cm_names *names, cm_str name, size_t from) {
    while (from < names->count && !cm_str_equal(names->items[from], name))
        from++;
    return from;
}
