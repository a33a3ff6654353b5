#include "groups/query/crash.h"

#include "groups/db/crash_key.h"
#include "groups/query/lookup.h"

enum { SPELLINGS = 5, UUID_DIGITS = 32 };

static cm_crash_place find_exactly(cm_db *db, cm_str project, cm_str id) {
    CM_SCOPED(cm_buf) scratch = {0};
    cm_crash_key key = cm_crash_key_of(project, id, &scratch);
    cm_crash_place place = {.project = project, .id = id};
    sqlite3_stmt *rows = cm_db_query(db,
                                     "SELECT key, variant FROM crashes WHERE key BETWEEN ?1 AND ?1 "
                                     "+ 16 AND proof = ?2 AND variant",
                                     CM_INT(key.key), CM_INT(key.check));
    while (cm_db_next(db, rows))
        place = (cm_crash_place){cm_db_int(rows, 0), cm_db_int(rows, 1), project, id};
    return place;
}

// The first is the id as it was given. Empty if it is no UUID.
static cm_str spell(cm_str id, int spelling, cm_arena *arena) {
    CM_SCOPED(cm_buf) text = {0};
    size_t digits = 0;
    for (size_t i = 0; spelling && i < id.size; i++) {
        if (id.data[i] == '-')
            continue;
        if (cm_hex_value(id.data[i]) < 0)
            return (cm_str){0};
        if (spelling > 2 && digits >= 8 && digits <= 20 && digits % 4 == 0)
            cm_buf_add_char(&text, '-');
        cm_buf_add_char(&text, (spelling % 2 ? "0123456789abcdef"
                                             : "0123456789ABCDEF")[cm_hex_value(id.data[i])]);
        digits++;
    }
    return !spelling               ? id
           : digits == UUID_DIGITS ? cm_arena_copy(arena, cm_buf_str(&text))
                                   : (cm_str){0};
}

cm_crash_place cm_crash_find(cm_db *db, cm_str project, cm_str id, cm_arena *arena) {
    cm_crash_place place = {0};
    for (int i = 0; i < SPELLINGS && !place.key; i++) {
        cm_str spelled = spell(id, i, arena);
        sqlite3_stmt *rows =
            cm_db_query(db, "SELECT name FROM projects WHERE ?1 IN ('', name)", CM_TEXT(project));
        while (spelled.size && !place.key && cm_db_next(db, rows))
            place = find_exactly(db, cm_db_text(rows, 0, arena), spelled);
        sqlite3_reset(rows);
    }
    return place;
}

cm_crash_details cm_query_crash(cm_db *db, cm_str project, cm_str id, cm_arena *arena) {
    cm_crash_details details = {
        .place = cm_crash_find(db, cm_lookup_project(db, project, arena), id, arena)};
    sqlite3_stmt *rows =
        cm_db_query(db,
                    "SELECT s.kind, (SELECT name FROM releases WHERE id = release), s.type = "
                    "'reason', s.name, (SELECT name FROM groups WHERE id = family), time"
                    " FROM crashes CROSS JOIN variants v ON v.id = variant CROSS JOIN groups s ON "
                    "s.id = v.signature WHERE key = ?",
                    CM_INT(details.place.key));
    while (cm_db_next(db, rows))
        details = (cm_crash_details){details.place,
                                     cm_lookup_project_title(db, details.place.project, arena),
                                     cm_db_text(rows, 0, arena),
                                     cm_db_text(rows, 1, arena),
                                     cm_db_int(rows, 2) != 0,
                                     cm_db_text(rows, 3, arena),
                                     cm_db_text(rows, 4, arena),
                                     .time = cm_db_int(rows, 5)};
    if (!cm_sample_read(db, details.place.key, &details.sample, arena))
        details.sample = (cm_sample){0};
    return details;
}
