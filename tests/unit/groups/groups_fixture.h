// A groups database for a test, results to put into it, and its answers as short texts.
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/json_out.h"
#include "groups/alerts/marks.h"
#include "groups/ingest/forget.h"
#include "groups/ingest/writer.h"
#include "groups/query/details.h"
#include "groups/query/queries.h"
#include "unit.h"

static const int64_t HOUR = CM_HOUR, DAY = CM_DAY, YEAR = 365 * CM_DAY;

/** Lists are parted by spaces. */
typedef struct {
    const char *names;            // The signature.
    const char *stack;            // If it is more than the signature.
    const char *failure, *images; // In place of a signature. The first image is to blame.
    const char *id, *project, *release, *user, *rules, *reason, *message, *received_at;
    const char *timestamp; // In place of `ago`. An empty one is left out.
    int64_t ago;
    // A result with a `culprit` has the family id of that and its `line`, and one without is old.
    const char *culprit, *build, *file;
    int line; // Of the culprit's frame, or else of every frame. Functions start at line 1.
    const char *offset; // Of a failure, which then has an unresolved id.
    bool provisional;
    bool is_pasted; // Its frames do not say where functions start, so its id ignores the line.
} test_result;

static cm_db *db;
static cm_arena arena;
static cm_buf queued; // A result on each line.
static int64_t now;

__attribute__((format(printf, 1, 2))) static inline const char *text(const char *format, ...) {
    char buffer[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(buffer, sizeof buffer, format, args);
    va_end(args);
    return cm_arena_copy(&arena, cm_str_of(buffer)).data;
}

static inline const char *stamp(int64_t time) { return text("%s", cm_clock_timestamp(time).text); }

static inline const char *id_of(cm_str name) { return text("%016" PRIx64, cm_hash64(name, 0)); }

static inline const char *family_id_of(const char *function, int line) {
    return id_of(cm_str_of(text("%s:%d", function, line)));
}

/** Starts with an empty database: in memory, or else at `path`. */
static inline void start_at(const char *path) {
    cm_error err;
    cm_db_destroy(db);
    queued.size = 0;
    now = cm_db_now();
    db = cm_db_create(path ? path : "absent.db", path ? CM_DB_CREATE : CM_DB_READ_OR_EMPTY, &err);
    assert_non_null(db);
    cm_arena_reset(&arena);
    assert_true(cm_db_commit(db, &err));
}

static inline void start(void) { start_at(NULL); }

static inline void add_stack(json_t *result, const test_result *given) {
    json_t *names = json_array(), *frames = json_array();
    for (cm_str rest = cm_str_of(given->names); rest.size;)
        json_array_append_new(names, cm_json_string(cm_str_next_word(&rest)));
    for (cm_str rest = cm_str_of(given->stack ? given->stack : given->names); rest.size;) {
        cm_str name = cm_str_next_word(&rest);
        bool has_line = !given->culprit || cm_str_is(name, given->culprit);
        json_array_append_new(frames,
                              json_pack("{so si si ss ss}", "function", cm_json_string(name),
                                        "line", has_line ? given->line : 0, "function_line",
                                        !given->is_pasted, "status", "resolved", "trust", "cfi"));
    }
    const char *id = given->names ? id_of(cm_str_of(given->names)) : NULL;
    json_object_update_new(result, json_pack("{ss? ss? so s[{sb so}]}", "signature_id", id,
                                             "family_id", id, "signature", names, "threads",
                                             "crashed", true, "frames", frames));
    if (given->culprit)
        json_object_update_new(
            result,
            json_pack("{ss s{ss si ss* ss*}}", "family_id",
                      family_id_of(given->culprit, given->is_pasted ? 0 : given->line), "culprit",
                      "function", given->culprit, "line", given->line, "file", given->file,
                      "image_id", given->build ? id_of(cm_str_of(given->build)) : NULL));
}

static inline void add_failure(json_t *result, const test_result *given) {
    json_t *images = json_array();
    json_t *failure = json_pack("{ss ss}", "reason", given->failure, "message", "no image");
    for (cm_str rest = cm_str_of(given->images); rest.size;) {
        cm_str name = cm_str_next_word(&rest);
        if (!json_array_size(images))
            json_object_update_new(failure, json_pack("{ss si so ss}", "message",
                                                      text("no symbols for %s", id_of(name)),
                                                      "frame", 0, "image", cm_json_string(name),
                                                      "image_id", id_of(name)));
        json_array_insert_new(images, 0,
                              json_pack("{so ss ss}", "name", cm_json_string(name), "id",
                                        id_of(name), "symbols", "missing"));
    }
    json_object_update_new(result, json_pack("{so so}", "failure", failure, "images", images));
    if (given->offset)
        json_object_set_new(result, "unresolved_id", json_string(id_of(cm_str_of(given->offset))));
}

static inline void give_result(test_result given) {
    static int number;
    const char *timestamp = given.timestamp ? given.timestamp : stamp(now - given.ago);
    json_t *result =
        json_pack("{ss ss ss ss ss* ss* ss* ss* ss* ss* sb}", "schema", "crashmill.result/1", "id",
                  given.id ? given.id : text("c%d", number++), "project",
                  given.project ? given.project : "viewer", "rules",
                  given.rules     ? given.rules
                  : given.culprit ? "default/2"
                                  : "default/1",
                  "release", given.release, "user", given.user, "reason", given.reason, "message",
                  given.message, "timestamp", *timestamp ? timestamp : NULL, "received_at",
                  given.received_at, "provisional", given.provisional);
    if (given.failure)
        add_failure(result, &given);
    add_stack(result, &given);
    cm_json_append_line(&queued, result);
}

/** Queues a result for the next `ingest`. */
#define give(...) give_result((test_result){__VA_ARGS__})

/** A crash of the release for each function. */
static inline void give_release(const char *release, const char *functions, int64_t days_ago) {
    for (cm_str rest = cm_str_of(functions); rest.size;) {
        cm_str function = cm_str_next_word(&rest);
        give(.names = text("%.*s main", CM_STR_ARG(function)), .release = release,
             .ago = days_ago * DAY);
    }
}

/** Does with the queued results what one run of `groups ingest` does with a file. */
static inline cm_writer_totals ingest_keeping(uint64_t days) {
    CM_AUTO(cm_writer) writer = cm_writer_create(db, days);
    cm_error err;
    for (cm_str rest = cm_buf_str(&queued), line; cm_str_next_line(&rest, &line);)
        if (!cm_writer_add(writer, line, cm_db_now(), &err))
            fail_msg("%s", err.text);
    queued.size = 0;
    assert_true(cm_writer_commit(writer, &err));
    assert_true(cm_writer_expire(writer, &err));
    assert_true(
        cm_marks_update(db, &(cm_mark_settings){{10, 5}, .alert_kinds = 1 << CM_KIND_CRASH}, &err));
    return *cm_writer_totals_of(writer);
}

static inline cm_writer_totals ingest(void) { return ingest_keeping(0); }

/** As of `now`. Returns how many crashes went. */
static inline int64_t forget(const char *user, const char *key) {
    int64_t removed = -1;
    const cm_forget_config config = {cm_str_of(user), cm_str_of(key), now + 1};
    assert_true(cm_forget_user(db, &config, &removed, &(cm_error){0}));
    return removed;
}

static const cm_filter everything = {.limit = 1000, .trend_hours = CM_DEFAULT_TREND_HOURS};

static inline cm_selection *selecting(const cm_filter *filter) {
    cm_selection *selection = CM_ARENA_NEW(&arena, cm_selection, 1);
    assert_true(cm_selection_init(selection, db, filter, &arena, &(cm_error){0}));
    return selection;
}

static inline cm_groups all_groups(void) { return cm_query_groups(selecting(&everything)); }

static inline cm_group group_named(const char *function) {
    cm_groups groups = all_groups();
    for (size_t i = 0; i < groups.count; i++)
        if (cm_str_is(groups.items[i].signature.items[0], function))
            return groups.items[i];
    fail_msg("no group starts with %s", function);
    abort();
}

static inline const char *joined(cm_names list, const char *separator) {
    const char *all = "";
    for (size_t i = 0; i < list.count; i++)
        all = text("%s%s%s", all, i ? separator : "", list.items[i].data);
    return all;
}

static inline int in_byte_order(const void *a, const void *b) {
    return cm_str_compare(*(const cm_str *)a, *(const cm_str *)b);
}

static inline const char *sorted(cm_names list) {
    CM_VEC_SORT(&list, in_byte_order);
    return joined(list, ", ");
}

#define PUSH_TEXT(list, ...) CM_ROWS_PUSH(&arena, list, cm_str_of(text(__VA_ARGS__)))

/** Each group's first function and count, such as "f 2, g 1". */
static inline const char *counts(void) {
    cm_names list = {0};
    cm_groups groups = all_groups();
    for (size_t i = 0; i < groups.count; i++)
        PUSH_TEXT(&list, "%s %" PRId64, groups.items[i].signature.items[0].data,
                  groups.items[i].figures.count);
    return sorted(list);
}

/** Each family's culprit and count, such as "f:12 2, g 1". */
static inline const char *families(void) {
    cm_names list = {0};
    cm_families all = cm_query_families(selecting(&everything));
    for (size_t i = 0; i < all.count; i++) {
        const cm_location *at = &all.items[i].culprit.location;
        PUSH_TEXT(&list, "%.*s%s %" PRId64, CM_STR_ARG(at->function),
                  at->line ? text(":%u", at->line) : "", all.items[i].group.figures.count);
    }
    return sorted(list);
}

static inline cm_family family_with(const char *function, int line) {
    cm_filter filter = everything;
    filter.id = cm_str_of(family_id_of(function, line));
    return cm_query_family_details(selecting(&filter)).family;
}

static inline void give_many(int count, test_result result) {
    for (int i = 0; i < count; i++)
        give_result(result);
}

/** Such as "back f 2.0, spiking g". */
static inline const char *marks(void) {
    cm_names list = {0};
    cm_groups groups = all_groups();
    for (size_t i = 0; i < groups.count; i++) {
        const cm_group *group = &groups.items[i];
        const char *function = group->signature.items[0].data;
        if (group->new_in.size)
            PUSH_TEXT(&list, "new %s %s", function, group->new_in.data);
        if (group->back_in.size)
            PUSH_TEXT(&list, "back %s %s", function, group->back_in.data);
        if (group->spiking_since)
            PUSH_TEXT(&list, "spiking %s", function);
        if (group->is_regrouped)
            PUSH_TEXT(&list, "regrouped %s", function);
    }
    return sorted(list);
}

/** Takes the alerts that wait, as a webhook would. The caller owns the array. */
static inline json_t *take_bodies(void) {
    json_t *bodies = json_array();
    sqlite3_stmt *rows = cm_db_query(db, "SELECT body FROM alerts WHERE body IS NOT NULL");
    while (cm_db_next(db, rows))
        assert_int_equal(
            json_array_append_new(bodies, json_loads(cm_db_text(rows, 0, &arena).data, 0, NULL)),
            0);
    cm_db_run(db, "UPDATE alerts SET body = NULL");
    return bodies;
}

/** The same, in the form of `marks`. */
static inline const char *take_alerts(void) {
    cm_names list = {0};
    json_t *bodies = take_bodies();
    for (size_t i = 0; i < json_array_size(bodies); i++) {
        const char *mark = NULL, *function = NULL, *release = "";
        int line = 0;
        assert_int_equal(json_unpack(json_array_get(bodies, i), "{ss s?s s?{ss s?i} s?{ss}}",
                                     "mark", &mark, "release", &release, "culprit", "function",
                                     &function, "line", &line, "unresolved", "image", &function),
                         0);
        PUSH_TEXT(&list, "%s %s%s%s%s", mark, function, line ? text(":%d", line) : "",
                  *release ? " " : "", release);
    }
    json_decref(bodies);
    return sorted(list);
}

static inline const char *alerts_of_ingest(void) {
    ingest();
    return take_alerts();
}
