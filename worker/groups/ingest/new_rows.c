#include "groups/ingest/new_rows.h"

#include "base/hash.h"
#include "groups/db/sample.h"
#include "groups/db/upkeep.h"
#include "result/writer.h"

static cm_db_value signature_type(const cm_result_summary *summary) {
    return CM_TEXT(cm_str_of(summary->rank == CM_RANK_FAILURE ? "reason" : "signature"));
}

static cm_db_value family_type(const cm_result_summary *summary) {
    return CM_TEXT(cm_str_of(summary->rank == CM_RANK_FAILURE ? "unresolved" : "family"));
}

static int64_t find_group(cm_db *db, cm_db_value type, const cm_result_summary *summary,
                          cm_str name) {
    return cm_db_run(
        db, "SELECT id FROM groups WHERE name = ? AND project = ? AND type = ? AND kind = ?",
        CM_TEXT(name), CM_TEXT(summary->project), type, CM_C_TEXT(cm_kind_name(summary->kind)));
}

int64_t cm_variant_find(cm_db *db, const cm_result_summary *summary) {
    int64_t signature = find_group(db, signature_type(summary), summary, summary->name);
    int64_t place = find_group(db, family_type(summary), summary, summary->family);
    if (!signature || (!place && summary->family.size))
        return 0;
    return cm_db_run(db, "SELECT id FROM variants WHERE signature = ? AND place = ? AND is_old = ?",
                     CM_INT(signature), CM_INT(place), CM_INT(cm_result_summary_is_old(summary)));
}

static int64_t make_group(cm_db *db, cm_db_value type, cm_str name,
                          const cm_result_summary *summary, int64_t key, bool is_regrouped) {
    int64_t id = find_group(db, type, summary, name);
    if (id || !name.size)
        return id;
    cm_db_run(
        db,
        "INSERT INTO groups(type, project, name, rules, reason, reason_from, is_regrouped, kind)"
        " VALUES(?, ?, ?, ?, ?, ?, ?, ?)",
        type, CM_TEXT(summary->project), CM_TEXT(name), CM_TEXT(summary->rules),
        CM_TEXT(cm_str_clip(summary->reason, 80)), CM_INT(key), CM_INT(is_regrouped),
        CM_C_TEXT(cm_kind_name(summary->kind)));
    return cm_db_run(db, "SELECT last_insert_rowid()");
}

static cm_str head_of(const cm_verdict *verdict) {
    return verdict->name_count ? cm_bare_name(verdict->names[0]) : (cm_str){0};
}

static cm_str caller_of(const cm_verdict *verdict, cm_str function) {
    for (size_t i = 0; i + 1 < verdict->name_count; i++)
        if (cm_str_equal(cm_bare_name(verdict->names[i]), function))
            return cm_bare_name(verdict->names[i + 1]);
    return (cm_str){0};
}

// A signature that had expired under version 1 has lost its names.
static void set_names(cm_db *db, int64_t signature, const cm_verdict *verdict, cm_str rules) {
    CM_SCOPED(cm_buf) names = {0};
    cm_result_write_signature(verdict, &names);
    cm_db_run(db,
              "UPDATE groups SET signature = ?, head = ?, rules = ?"
              " WHERE id = ? AND signature IS NULL",
              CM_TEXT(cm_buf_str(&names)), CM_TEXT(head_of(verdict)), CM_TEXT(rules),
              CM_INT(signature));
}

int64_t cm_variant_create(cm_db *db, const cm_result_summary *summary, int64_t key,
                          bool is_regrouped) {
    const cm_verdict verdict = {.names = summary->names, .name_count = summary->name_count};
    cm_db_run(
        db,
        "INSERT INTO projects(name, rules) VALUES(?1, ?2) ON CONFLICT DO UPDATE SET rules = ?2,"
        " has_several_rules = has_several_rules OR rules <> ?2 WHERE rules IS NOT ?2",
        CM_TEXT(summary->project), CM_TEXT(summary->rules));
    CM_SCOPED(cm_arena) arena = {0};
    int64_t signature =
        make_group(db, signature_type(summary), summary->name, summary, key, is_regrouped);
    int64_t place =
        make_group(db, family_type(summary), summary->family, summary, key, is_regrouped);
    set_names(db, signature, &verdict, summary->rules);
    cm_str function = cm_name_of_function(summary->culprit.location.function, &arena);
    // A fingerprint's family is what its sender wants, so it stands apart from those of its
    // function.
    if (summary->culprit.location.function.size)
        cm_db_run(db,
                  "UPDATE groups SET head = iif(?, '#' || name, ?) WHERE id = ? AND head IS NULL",
                  CM_INT(summary->has_fingerprint), CM_TEXT(function), CM_INT(place));
    int64_t family = cm_upkeep_family_of(db, place);
    cm_upkeep_list_users(db, signature);
    cm_upkeep_list_users(db, family);
    cm_db_value is_old = CM_INT(cm_result_summary_is_old(summary));
    cm_db_run(db,
              "INSERT INTO groups(type, project, rules, head, kind)"
              " VALUES('variant', ?, ?, iif(?, ?, NULL), ?)",
              CM_TEXT(summary->project), CM_TEXT(summary->rules), is_old,
              CM_TEXT(head_of(&verdict)), CM_C_TEXT(cm_kind_name(summary->kind)));
    int64_t id = cm_db_run(db, "SELECT last_insert_rowid()");
    cm_db_run(db, "INSERT INTO variants VALUES(?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7, NULL)", CM_INT(id),
              CM_INT(signature), CM_INT(place), CM_INT(family), is_old,
              CM_TEXT(caller_of(&verdict, function)), CM_INT(summary->rank != CM_RANK_FAILURE));
    return id;
}

static cm_db_value build_of(const cm_result_summary *summary) {
    return CM_INT(cm_hash64(cm_str_or(summary->culprit.image_id, summary->release), 0));
}

int64_t cm_culprit_find(cm_db *db, const cm_result_summary *summary, int64_t place,
                        int64_t release) {
    return cm_db_run(
        db, "SELECT id FROM culprits WHERE (place, line, build, release) = (?, ?, ?, ?)",
        CM_INT(place), CM_INT(summary->culprit.location.line), build_of(summary), CM_INT(release));
}

static const cm_thread *crashed_thread(const cm_result *result) {
    static const cm_thread none;
    return result->crash->thread_count ? &result->crash->threads[result->crash->crashed] : &none;
}

int64_t cm_culprit_distance(const cm_result_summary *summary, const cm_result *whole) {
    const cm_location *culprit = &summary->culprit.location;
    for (cm_call_cursor at = {0}; cm_thread_next_call(crashed_thread(whole), &at);)
        if (at.location && at.location->function_line && at.location->line == culprit->line &&
            cm_str_equal(at.location->function, culprit->function))
            return CM_MAX((int64_t)culprit->line - at.location->function_line, -1);
    return -1;
}

int64_t cm_culprit_create(cm_db *db, const cm_result_summary *summary, int64_t place,
                          int64_t release, int64_t distance, const cm_result *failure) {
    const cm_culprit *culprit = &summary->culprit;
    CM_SCOPED(cm_buf) offset = {0};
    if (failure && failure->stated->has_blame) {
        const cm_thread *thread = crashed_thread(failure);
        uint32_t failed = failure->verdict.failed_frame;
        if (failed < thread->frame_count && thread->frames[failed].has_address)
            cm_buf_add_hex(&offset, thread->frames[failed].address);
    }
    cm_db_run(
        db,
        "INSERT INTO culprits(place, line, build, release, distance, function, image, image_id,"
        " file, offset) VALUES(?, ?, ?, ?, nullif(?, -1), ?, ?, ?, ?, ?)",
        CM_INT(place), CM_INT(culprit->location.line), build_of(summary), CM_INT(release),
        CM_INT(distance), CM_TEXT(culprit->location.function), CM_TEXT(culprit->image),
        CM_TEXT(culprit->image_id), CM_TEXT(culprit->location.file), CM_TEXT(cm_buf_str(&offset)));
    return cm_db_changes(db) ? sqlite3_last_insert_rowid(cm_db_handle(db)) : 0;
}
