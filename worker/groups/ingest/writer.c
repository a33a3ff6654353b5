#include "groups/ingest/writer.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/string_set.h"
#include "groups/db/confirmed_time.h"
#include "groups/db/forgotten.h"
#include "groups/ingest/dating.h"
#include "groups/ingest/key_filter.h"
#include "groups/ingest/rows.h"

enum {
    SAMPLES = 3,
    MOST_IN_TRANSACTION = 500000,
    MOST_EXPIRED_AT_ONCE = 200000,
    MOST_KNOWN = 500000,
    // A transaction may last many times what its commit is likely to cost, within these bounds.
    SHORT_TRANSACTION_MS = 2000,
    LONG_TRANSACTION_MS = 30000,
    TIMES_THE_COMMIT = 10,
};

// The row that a group's, release's or image's names stand for.
typedef struct {
    int64_t id;
    int64_t samples, sampled_at; // Of a group. -1 samples is not known yet.
} known;

struct cm_writer {
    cm_db *db;
    cm_json *json;
    int64_t retention;
    cm_confirmed_time confirmed;
    cm_writer_totals totals;
    // True until a crash is removed, or another connection writes.
    cm_string_set names;
    CM_VEC(known) known;
    cm_key_filter keys;
    int64_t data_version;
    bool has_removed;
    // Of one transaction.
    int64_t due_at_ms, last_commit_ms, handled;
    cm_forgotten forgotten;
    cm_sums sums;
    cm_rows rows;
    // Of one result.
    cm_arena arena;
    cm_str result;
    cm_buf text, images;
    const cm_json_node *tree;
};

cm_writer *cm_writer_create(cm_db *db, uint64_t retention_days) {
    cm_writer *writer = cm_alloc(1, sizeof *writer);
    *writer = (cm_writer){.db = db,
                          .json = cm_json_create(),
                          .data_version = -1,
                          .retention = (int64_t)retention_days * CM_DAY};
    cm_confirmed_time_load(&writer->confirmed, db);
    return writer;
}

void cm_writer_destroy(cm_writer *writer) {
    if (!writer)
        return;
    cm_json_destroy(writer->json);
    cm_rows_deinit(&writer->rows);
    cm_key_filter_deinit(&writer->keys);
    cm_sums_deinit(&writer->sums);
    cm_forgotten_deinit(&writer->forgotten);
    cm_string_set_deinit(&writer->names);
    free(writer->known.items);
    cm_arena_deinit(&writer->arena);
    cm_buf_deinit(&writer->text);
    cm_buf_deinit(&writer->images);
    free(writer);
}

const cm_writer_totals *cm_writer_totals_of(const cm_writer *writer) { return &writer->totals; }

static void begin(cm_writer *writer) {
    if (writer->handled++)
        return;
    cm_db_begin(writer->db);
    int64_t version = cm_db_run(writer->db, "PRAGMA data_version");
    if (version != writer->data_version || writer->has_removed ||
        writer->known.count > MOST_KNOWN) {
        cm_string_set_deinit(&writer->names);
        writer->names = (cm_string_set){0};
        writer->known.count = 0;
    }
    if (version != writer->data_version) {
        cm_key_filter_deinit(&writer->keys);
        cm_forgotten_refresh(&writer->forgotten, writer->db);
    }
    writer->data_version = version;
    writer->has_removed = false;
    int64_t length = CM_MAX(writer->last_commit_ms * TIMES_THE_COMMIT, SHORT_TRANSACTION_MS);
    writer->due_at_ms = cm_clock_ms() + CM_MIN(length, LONG_TRANSACTION_MS);
    cm_confirmed_time_advance(&writer->confirmed, writer->db);
}

static int64_t oldest_kept(const cm_writer *writer) {
    return writer->retention ? writer->confirmed.time - writer->retention : 0;
}

bool cm_writer_is_due(const cm_writer *writer) {
    return writer->handled &&
           (writer->handled >= MOST_IN_TRANSACTION || cm_clock_ms() >= writer->due_at_ms);
}

bool cm_writer_commit(cm_writer *writer, cm_error *err) {
    int64_t start = cm_clock_ms();
    cm_rows_write(&writer->rows, writer->db, &writer->sums);
    cm_sums_write(&writer->sums, writer->db);
    if (writer->handled)
        cm_confirmed_time_advance(&writer->confirmed, writer->db);
    bool ok = cm_db_commit(writer->db, err);
    if (writer->handled)
        writer->last_commit_ms = cm_clock_ms() - start;
    writer->handled = 0;
    return ok;
}

static cm_str joined(cm_writer *writer, char kind, const cm_str *parts, size_t count) {
    writer->text.size = 0;
    cm_buf_add_char(&writer->text, kind);
    for (size_t i = 0; i < count; i++)
        cm_buf_add_sized(&writer->text, parts[i]);
    return cm_buf_str(&writer->text);
}

// Valid until the next call.
static known *known_as(cm_writer *writer, char kind, const cm_str *parts, size_t count) {
    uint32_t number = cm_string_set_add(&writer->names, joined(writer, kind, parts, count));
    while (writer->known.count < number)
        CM_VEC_PUSH(&writer->known, (known){.samples = -1});
    return &writer->known.items[number - 1];
}

// Few results need more than their entry, so the whole is read only on demand.
static const cm_json_node *tree_of(cm_writer *writer) {
    static const char *const unwanted[] = {"images", "tags", "call_chain", NULL};
    static const cm_json_node unreadable;
    if (!writer->tree)
        writer->tree = cm_json_tree_read(writer->json, writer->result, unwanted, &writer->arena,
                                         &(cm_error){0});
    return writer->tree ? writer->tree : &unreadable;
}

static int64_t create_group(cm_writer *writer, const cm_result_summary *entry, int64_t key) {
    const cm_json_node *tree = tree_of(writer), *names = cm_json_at(tree, "signature");
    writer->text.size = 0;
    cm_result_summary_add_signature(tree, &writer->text);
    int64_t id = cm_db_run(
        writer->db,
        "INSERT INTO groups(project, name, is_failure, family, signature, head, reason, rules,"
        " reason_from, id, is_regrouped, known_since)"
        " SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, id, ifnull(is_regrouped, 0), known_since"
        " FROM (SELECT 1) LEFT JOIN expired_groups ON name = ?2 AND project = ?1 AND NOT ?3"
        " RETURNING id",
        CM_TEXT(entry->project), CM_TEXT(entry->name), CM_INT(entry->rank == CM_RANK_FAILURE),
        CM_TEXT(entry->family), CM_TEXT(cm_buf_str(&writer->text)),
        CM_TEXT(names->count ? cm_result_summary_bare_name(names->items[0].text) : (cm_str){0}),
        CM_TEXT(cm_str_clip(entry->reason, 80)), CM_TEXT(entry->rules), CM_INT(key));
    cm_db_run(writer->db, "DELETE FROM expired_groups WHERE name = ? AND project = ? AND id = ?",
              CM_TEXT(entry->name), CM_TEXT(entry->project), CM_INT(id));
    return id;
}

static known *group_of(cm_writer *writer, const cm_result_summary *entry, int64_t key,
                       bool *is_new) {
    bool is_failure = entry->rank == CM_RANK_FAILURE;
    known *group =
        known_as(writer, is_failure ? 'f' : 'g', (cm_str[]){entry->project, entry->name}, 2);
    if (!group->id)
        group->id = cm_db_run(
            writer->db, "SELECT id FROM groups WHERE name = ? AND project = ? AND is_failure = ?",
            CM_TEXT(entry->name), CM_TEXT(entry->project), CM_INT(is_failure));
    if ((*is_new = !group->id))
        *group = (known){.id = create_group(writer, entry, key)};
    return group;
}

static int64_t release_of(cm_writer *writer, const cm_result_summary *entry) {
    known *release = known_as(writer, 'r', (cm_str[]){entry->project, entry->release}, 2);
    if (!release->id && entry->release.size)
        release->id = cm_db_run(writer->db,
                                "INSERT INTO releases(project, name) VALUES(?, ?)"
                                " ON CONFLICT DO UPDATE SET count = count RETURNING id",
                                CM_TEXT(entry->project), CM_TEXT(entry->release));
    return release->id;
}

static cm_str images_of(cm_writer *writer, const cm_result_summary *entry) {
    writer->images.size = 0;
    for (const cm_result_summary_image *each = entry->images;
         entry->image_count && each < entry->images + entry->image_count; each++) {
        known *image = known_as(writer, 'i',
                                (cm_str[]){entry->project, each->name, each->id, each->symbols}, 4);
        if (!image->id)
            image->id =
                cm_db_run(writer->db,
                          "INSERT INTO images(project, name, build, symbols) VALUES(?, ?, ?, ?)"
                          " ON CONFLICT DO UPDATE SET count = count RETURNING id",
                          CM_TEXT(entry->project), CM_TEXT(each->name), CM_TEXT(each->id),
                          CM_TEXT(each->symbols));
        cm_buf_add_varint(&writer->images, (uint64_t)image->id * 2 + each->is_blamed);
    }
    return cm_buf_str(&writer->images);
}

// A group keeps its first samples, and then swaps its oldest for a new one: about once a day if it
// is busy, and once a week if not.
static void sample(cm_writer *writer, known *group, const cm_counted *crash) {
    if (group->samples < 0) {
        sqlite3_stmt *rows = cm_db_query(
            writer->db, "SELECT count(*), max(time) FROM samples WHERE grp = ?", CM_INT(group->id));
        while (cm_db_next(writer->db, rows))
            *group = (known){group->id, cm_db_int(rows, 0), cm_db_int(rows, 1)};
    }
    int64_t rest = crash->key % 16 ? 7 * CM_DAY : CM_DAY;
    if (group->samples >= SAMPLES && crash->time < group->sampled_at + rest)
        return;
    if (group->samples >= SAMPLES)
        cm_db_run(writer->db,
                  "DELETE FROM samples WHERE rowid ="
                  " (SELECT rowid FROM samples WHERE grp = ? ORDER BY time LIMIT 1)",
                  CM_INT(group->id));
    else
        group->samples++;
    group->sampled_at = CM_MAX(group->sampled_at, crash->time);
    writer->text.size = 0;
    cm_result_summary_add_sample(tree_of(writer), &writer->text);
    cm_db_run(writer->db, "INSERT INTO samples VALUES(?, ?, ?, ?)", CM_INT(crash->key),
              CM_INT(group->id), CM_INT(crash->time), CM_TEXT(cm_buf_str(&writer->text)));
}

static cm_counted counted_in(cm_writer *writer, sqlite3_stmt *row) {
    return (cm_counted){
        cm_db_int(row, 0), cm_db_int(row, 1), cm_db_int(row, 2),
        cm_db_int(row, 3), cm_db_int(row, 4), cm_db_int(row, 5),
        cm_db_int(row, 6), cm_db_int(row, 7), cm_arena_copy(&writer->arena, cm_db_bytes(row, 8))};
}

// Returns whether it was a sample.
static bool remove_crash(cm_writer *writer, const cm_counted *crash, bool expired) {
    bool was_last_of_user = cm_rows_delete(writer->db, crash);
    writer->has_removed = true;
    if (crash->rank == CM_RANK_FORGOTTEN)
        return false;
    cm_sums_remove(&writer->sums, crash, was_last_of_user, expired);
    cm_db_run(writer->db, "DELETE FROM samples WHERE crash = ?", CM_INT(crash->key));
    return cm_db_changes(writer->db);
}

// A forgotten crash leaves its key, so that reading or reprocessing it again cannot bring it back.
static void leave_key(cm_writer *writer, const cm_counted *crash) {
    cm_db_run(writer->db, "INSERT INTO crashes(key, proof, rank, time) VALUES(?, ?, ?, ?)",
              CM_INT(crash->key), CM_INT(crash->proof), CM_INT(CM_RANK_FORGOTTEN),
              CM_INT((crash->time / CM_DAY + 1) * CM_DAY));
    cm_key_filter_add(&writer->keys, crash->key);
}

// Finds the crash's earlier row. Where another crash has its key, it takes the next key.
static bool find_earlier(cm_writer *writer, cm_counted *crash, cm_counted *earlier) {
    if (cm_key_filter_is_due(&writer->keys, writer->db)) {
        cm_rows_write(&writer->rows, writer->db, &writer->sums);
        cm_key_filter_fill(&writer->keys, writer->db);
    }
    for (;; crash->key++) {
        if (!cm_key_filter_may_hold(&writer->keys, crash->key))
            return false;
        if (cm_rows_hold(&writer->rows, crash->key))
            cm_rows_write(&writer->rows, writer->db, &writer->sums);
        sqlite3_stmt *rows =
            cm_db_query(writer->db, "SELECT * FROM crashes WHERE key = ?", CM_INT(crash->key));
        if (!cm_db_next(writer->db, rows))
            return false;
        *earlier = counted_in(writer, rows);
        sqlite3_reset(rows);
        if (earlier->proof == crash->proof)
            return true;
    }
}

static bool is_same(const cm_counted *a, const cm_counted *b) {
    return a->rank == b->rank && a->group == b->group && a->user == b->user &&
           a->release == b->release && a->time == b->time && cm_str_equal(a->images, b->images);
}

static int64_t user_number(cm_str user) {
    return user.size ? (int64_t)(cm_hash64(user, 0) | 1) : 0;
}

static int64_t rules_number(cm_str rules) { return (int32_t)cm_hash64(rules, 0); }

// Two names may share a number. The earlier group has the name, unless other rules began it.
static bool had_other_rules(cm_writer *writer, const cm_counted *earlier, cm_str rules) {
    CM_SCOPED(cm_buf) name = {0};
    cm_db_collect(
        writer->db,
        cm_db_query(writer->db, "SELECT rules FROM groups WHERE id = ?", CM_INT(earlier->group)),
        &name);
    if (rules_number(cm_buf_str(&name)) == earlier->rules)
        return !cm_str_equal(cm_buf_str(&name), rules);
    return rules_number(rules) != earlier->rules;
}

// A crash keeps a user that any of its results had, or `forget` would miss it.
static void share_user(cm_writer *writer, cm_counted *crash, cm_counted *earlier) {
    if (!crash->user) {
        crash->user = earlier->user;
    } else if (!earlier->user && crash->rank < earlier->rank) {
        cm_rows_delete(writer->db, earlier);
        earlier->user = crash->user;
        cm_rows_add(&writer->rows, earlier);
    }
}

static void count(cm_writer *writer, const cm_result_summary *entry, int64_t seen_at,
                  cm_dating dating) {
    cm_hash identity = cm_hash_str(joined(writer, 'c', (cm_str[]){entry->project, entry->id}, 2));
    cm_counted earlier = {0}, crash = {.key = (int64_t)(identity.low >> 2),
                                       .proof = (int64_t)identity.high,
                                       .rank = entry->rank,
                                       .user = user_number(entry->user),
                                       .rules = rules_number(entry->rules)};
    bool is_known = find_earlier(writer, &crash, &earlier), is_new_group;
    crash.time = dating.time ? dating.time : is_known ? earlier.time : seen_at;
    if (is_known && earlier.rank == CM_RANK_FORGOTTEN) {
        writer->totals.repeated++;
        return;
    }
    int64_t happened_by = CM_MIN(crash.time, CM_MIN(dating.arrived_at, seen_at));
    if (cm_forgotten_covers(&writer->forgotten, writer->db, entry->user, happened_by)) {
        if (is_known)
            remove_crash(writer, &earlier, false);
        leave_key(writer, &crash);
        writer->totals.forgotten++;
        return;
    }
    if (is_known)
        share_user(writer, &crash, &earlier);
    if (crash.time < oldest_kept(writer) || (is_known && crash.rank < earlier.rank)) {
        (*(is_known ? &writer->totals.repeated : &writer->totals.too_old))++;
        return;
    }
    crash.release = release_of(writer, entry);
    crash.images = images_of(writer, entry);
    known *group = group_of(writer, entry, crash.key, &is_new_group);
    crash.group = group->id;
    if (is_known && is_same(&crash, &earlier)) {
        writer->totals.repeated++;
        return;
    }
    (*(is_known ? &writer->totals.replaced : &writer->totals.added))++;
    if (is_known && remove_crash(writer, &earlier, false))
        group->samples = -1;
    // A crash whose rank rose would have moved under the old rules too.
    if (is_known && is_new_group && crash.rank == earlier.rank &&
        had_other_rules(writer, &earlier, entry->rules))
        cm_db_run(writer->db, "UPDATE groups SET is_regrouped = 1 WHERE id = ?", CM_INT(group->id));
    cm_sums_add(&writer->sums, &crash, dating.arrived_at);
    cm_rows_add(&writer->rows, &crash);
    cm_key_filter_add(&writer->keys, crash.key);
    sample(writer, group, &crash);
}

static void count_result(cm_writer *writer, const cm_result_summary *entry, cm_str result,
                         int64_t seen_at, bool is_from_topic) {
    writer->tree = NULL;
    writer->result = result;
    cm_dating dating = cm_dating_of(entry, seen_at, is_from_topic);
    // A file's `seen_at` is this machine's own word, which serves only where there is no other.
    if (is_from_topic || !writer->confirmed.time)
        cm_confirmed_time_note(&writer->confirmed, seen_at);
    else
        cm_confirmed_time_note(&writer->confirmed,
                               entry->received_at ? entry->received_at : dating.time);
    begin(writer);
    count(writer, entry, seen_at, dating);
    cm_arena_reset(&writer->arena);
}

void cm_writer_count(cm_writer *writer, const cm_result_summary *entry, cm_str result,
                     int64_t seen_at) {
    count_result(writer, entry, result, seen_at, true);
}

bool cm_writer_add(cm_writer *writer, cm_str result, int64_t seen_at, cm_error *err) {
    cm_result_summary entry;
    bool is_result =
        cm_result_summary_read(writer->json, result, seen_at, &writer->arena, &entry, err);
    if (is_result)
        count_result(writer, &entry, result, seen_at, false);
    cm_arena_reset(&writer->arena);
    return is_result;
}

static int64_t remove_all(cm_writer *writer, sqlite3_stmt *rows, bool expired, int64_t *last_key) {
    CM_VEC(cm_counted) crashes = {0};
    cm_arena_reset(&writer->arena);
    while (cm_db_next(writer->db, rows))
        CM_VEC_PUSH(&crashes, counted_in(writer, rows));
    for (size_t i = 0; i < crashes.count; i++) {
        const cm_counted *crash = &crashes.items[i];
        remove_crash(writer, crash, expired);
        if (!expired)
            leave_key(writer, crash);
        *last_key = crash->key;
    }
    free(crashes.items);
    return (int64_t)crashes.count;
}

int64_t cm_writer_forget(cm_writer *writer, cm_str user) {
    begin(writer);
    sqlite3_stmt *rows = cm_db_query(writer->db,
                                     "SELECT * FROM crashes WHERE key IN (SELECT crash FROM members"
                                     " WHERE grp IN (SELECT id FROM groups) AND user = ?)",
                                     CM_INT(user_number(user)));
    return user.size ? remove_all(writer, rows, false, &(int64_t){0}) : 0;
}

void cm_writer_keep_out(cm_writer *writer, cm_str user, int64_t until) {
    begin(writer);
    cm_forgotten_add(&writer->forgotten, writer->db, user, until);
}

bool cm_writer_expire(cm_writer *writer, cm_error *err) {
    begin(writer);
    if (!writer->retention)
        return cm_writer_commit(writer, err);
    if (writer->confirmed.time && writer->confirmed.time < cm_db_now() - CM_DAY)
        cm_log(CM_LOG_WARNING,
               "--retention counts back from %s, because no result confirms this machine's clock",
               cm_clock_timestamp(writer->confirmed.time).text);
    for (int64_t after = -1, removed = MOST_EXPIRED_AT_ONCE; removed == MOST_EXPIRED_AT_ONCE;) {
        begin(writer);
        sqlite3_stmt *rows = cm_db_query(
            writer->db, "SELECT * FROM crashes WHERE key > ? AND time < ? ORDER BY key LIMIT ?",
            CM_INT(after), CM_INT(oldest_kept(writer)), CM_INT(MOST_EXPIRED_AT_ONCE));
        removed = remove_all(writer, rows, true, &after);
        cm_db_run(writer->db, "DELETE FROM forgotten WHERE until < ?", CM_INT(oldest_kept(writer)));
        if (!cm_writer_commit(writer, err))
            return false;
    }
    return true;
}
