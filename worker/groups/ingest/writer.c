#include "groups/ingest/writer.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "db/packed.h"
#include "groups/db/crash_key.h"
#include "groups/db/search_text.h"
#include "groups/ingest/dating.h"
#include "groups/ingest/new_rows.h"
#include "groups/ingest/session_counts.h"
#include "groups/ingest/transaction.h"

enum { MOST_EXPIRED_AT_ONCE = 200000 };

struct cm_writer {
    cm_db *db;
    cm_json *json;
    int64_t retention;
    cm_writer_totals totals;
    cm_transaction transaction;
    // Of one result.
    cm_arena arena;
    cm_str result;
    bool is_from_topic;
    cm_result whole; // It has no crash until it has been read, and no thread after the crashed one.
    cm_buf text;
};

cm_writer *cm_writer_create(cm_db *db, uint64_t retention_days) {
    cm_writer *writer = cm_alloc(1, sizeof *writer);
    *writer = (cm_writer){db, cm_json_create(), .retention = (int64_t)retention_days * CM_DAY};
    cm_transaction_init(&writer->transaction, db);
    return writer;
}

void cm_writer_limit_results(cm_writer *writer, uint64_t bytes) {
    writer->transaction.results.most_bytes = (int64_t)bytes;
}

void cm_writer_destroy(cm_writer *writer) {
    if (!writer)
        return;
    cm_json_destroy(writer->json);
    cm_transaction_deinit(&writer->transaction);
    cm_arena_deinit(&writer->arena);
    cm_buf_deinit(&writer->text);
    free(writer);
}

const cm_writer_totals *cm_writer_totals_of(const cm_writer *writer) { return &writer->totals; }

bool cm_writer_is_due(const cm_writer *writer) {
    return cm_transaction_is_due(&writer->transaction);
}

bool cm_writer_commit(cm_writer *writer, cm_error *err) {
    return cm_transaction_commit(&writer->transaction, err);
}

static int64_t oldest_kept(const cm_writer *writer) {
    return writer->retention ? writer->transaction.confirmed.time - writer->retention : 0;
}

// Few results need more than their summary, so the whole is read only on demand.
static const cm_result *whole_of(cm_writer *writer) {
    cm_error err;
    if (writer->whole.crash ||
        cm_result_read(writer->json, writer->result,
                       writer->is_from_topic ? CM_RESULT_CRASHED_THREAD : CM_RESULT_WHOLE,
                       &writer->arena, &writer->whole, &err))
        return &writer->whole;
    // A message may be damaged behind the part that gave its summary. It then reads as empty.
    cm_result_read(writer->json, cm_str_of("{}"), CM_RESULT_WHOLE, &writer->arena, &writer->whole,
                   &err);
    return &writer->whole;
}

static bool is_same(const cm_crash_row *a, const cm_crash_row *b) {
    return a->rank == b->rank && a->variant == b->variant && a->culprit == b->culprit &&
           a->user == b->user && a->release == b->release && a->time == b->time &&
           cm_str_equal(a->images, b->images);
}

static int64_t user_number(cm_str user) {
    return user.size ? (int64_t)(cm_hash64(user, 0) | 1) : 0;
}

static int64_t rules_number(cm_str rules) { return (int32_t)cm_hash64(rules, 0); }

// Two names may share a number. The earlier variant has the name, unless other rules began it.
static bool had_other_rules(cm_writer *writer, const cm_crash_row *earlier, cm_str rules) {
    sqlite3_stmt *rows =
        cm_db_query(writer->db, "SELECT rules FROM groups WHERE id = ?", CM_INT(earlier->variant));
    cm_str name = cm_db_first_text(writer->db, rows, &writer->arena);
    if (rules_number(name) == earlier->rules)
        return !cm_str_equal(name, rules);
    return rules_number(rules) != earlier->rules;
}

// A crash keeps a user that any of its results had, or `forget` would miss it.
static void share_user(cm_writer *writer, cm_crash_row *crash, cm_crash_row *earlier) {
    if (!crash->user) {
        crash->user = earlier->user;
    } else if (!earlier->user && crash->rank < earlier->rank) {
        cm_rows_delete(writer->db, earlier, &writer->transaction.sums);
        earlier->user = crash->user;
        cm_rows_add(&writer->transaction.rows, earlier);
        cm_column_writer_set_user(&writer->transaction.columns, earlier->slot, earlier->user);
    }
}

// The row of a crash, as far as no table is needed to tell it.
static cm_crash_row row_of(cm_writer *writer, const cm_result_summary *summary) {
    cm_crash_key key = cm_crash_key_of(summary->project, summary->id, &writer->text);
    return (cm_crash_row){key.key, key.check, summary->rank, .user = user_number(summary->user),
                          .rules = rules_number(summary->rules)};
}

static int64_t culprit_of(cm_writer *writer, const cm_result_summary *summary,
                          cm_known_row *variant, const cm_crash_row *crash) {
    if (cm_result_summary_is_old(summary) || !summary->family.size)
        return 0;
    cm_known_row *culprit = cm_row_ids_culprit(&writer->transaction.ids, summary);
    if (!variant->place)
        variant->place =
            cm_db_run(writer->db, "SELECT place FROM variants WHERE id = ?", CM_INT(variant->id));
    if (!culprit->id)
        culprit->id = cm_culprit_find(writer->db, summary, variant->place, crash->release);
    if (culprit->id)
        return culprit->id;
    // Every release makes a culprit, and most have the line of the last.
    int64_t line = summary->culprit.location.line;
    bool is_failure = summary->rank == CM_RANK_FAILURE;
    if (!is_failure && (!line || variant->line != line)) {
        variant->distance = line ? cm_culprit_distance(summary, whole_of(writer)) : -1;
        cm_search_text_add_place(writer->db, variant->id, &summary->culprit.location);
    }
    variant->line = line;
    culprit->id = cm_culprit_create(writer->db, summary, variant->place, crash->release,
                                    is_failure ? -1 : variant->distance,
                                    is_failure ? whole_of(writer) : NULL);
    return culprit->id;
}

static cm_known_row *variant_of(cm_writer *writer, const cm_result_summary *summary,
                                const cm_crash_row *crash, const cm_crash_row *earlier) {
    cm_known_row *variant = cm_row_ids_variant(&writer->transaction.ids, summary);
    if (!variant->id)
        variant->id = cm_variant_find(writer->db, summary);
    if (variant->id)
        return variant;
    // A crash whose rank rose would have moved under the old rules too.
    bool is_regrouped =
        earlier && crash->rank == earlier->rank && had_other_rules(writer, earlier, summary->rules);
    variant->id = cm_variant_create(writer->db, summary, crash->key, is_regrouped);
    cm_search_text_set(writer->db, variant->id, crash->key, whole_of(writer)->crash);
    writer->transaction.sums.variants_made++;
    return variant;
}

// So that the triage of its last family can follow it.
static void note_takeover(cm_db *db, int64_t variant, int64_t earlier) {
    cm_db_run(db,
              "INSERT OR IGNORE INTO takeovers SELECT ?1, (SELECT name FROM groups WHERE id = "
              "place), name"
              " FROM variants v CROSS JOIN groups ON groups.id = family WHERE v.id = ?2 AND type = "
              "'family'",
              CM_INT(variant), CM_INT(earlier));
}

// Puts the crash in its variant, in place of its `earlier` row, which may be NULL. Returns false if
// that row says the same.
static bool store(cm_writer *writer, const cm_result_summary *summary, cm_crash_row *crash,
                  const cm_crash_row *earlier, int64_t arrived_at) {
    cm_transaction *transaction = &writer->transaction;
    crash->release =
        cm_row_ids_release(&transaction->ids, writer->db, summary->project, summary->release);
    crash->images = cm_row_ids_images(&transaction->ids, writer->db, summary);
    cm_known_row *variant = variant_of(writer, summary, crash, earlier);
    crash->variant = variant->id;
    crash->culprit = culprit_of(writer, summary, variant, crash);
    if (earlier && is_same(crash, earlier) &&
        !cm_kept_results_differ(&transaction->results, earlier->slot, summary->packed))
        return false;
    if (earlier && earlier->variant != crash->variant && transaction->has_triage)
        note_takeover(writer->db, crash->variant, earlier->variant);
    if (earlier && cm_transaction_remove(transaction, earlier, false))
        variant->samples = NULL;
    cm_transaction_add(transaction, crash, summary, variant, arrived_at,
                       !earlier || earlier->rank < crash->rank || earlier->rank == CM_RANK_FAILURE);
    return true;
}

// Returns the total that the result belongs to.
static uint64_t *count(cm_writer *writer, const cm_result_summary *summary, int64_t seen_at,
                       cm_dating dating) {
    cm_transaction *transaction = &writer->transaction;
    cm_crash_row earlier = {0}, crash = row_of(writer, summary);
    bool is_known = cm_transaction_find(transaction, &crash, &earlier, &writer->arena);
    crash.time = dating.time ? dating.time : is_known ? earlier.time : seen_at;
    if (is_known && earlier.rank == CM_RANK_FORGOTTEN)
        return &writer->totals.repeated;
    int64_t happened_by = CM_MIN(crash.time, CM_MIN(dating.arrived_at, seen_at));
    if (cm_forgotten_covers(&transaction->forgotten, writer->db, summary->user, happened_by)) {
        if (is_known)
            cm_transaction_remove(transaction, &earlier, false);
        cm_transaction_leave_key(transaction, &crash);
        return &writer->totals.forgotten;
    }
    if (is_known)
        share_user(writer, &crash, &earlier);
    if (crash.time < oldest_kept(writer) || (is_known && crash.rank < earlier.rank))
        return is_known ? &writer->totals.repeated : &writer->totals.too_old;
    if (!store(writer, summary, &crash, is_known ? &earlier : NULL, dating.arrived_at))
        return &writer->totals.repeated;
    return is_known ? &writer->totals.replaced : &writer->totals.added;
}

static void count_result(cm_writer *writer, const cm_result_summary *summary, cm_str result,
                         bool is_from_topic) {
    int64_t seen_at = summary->seen_at;
    cm_confirmed_time *confirmed = &writer->transaction.confirmed;
    writer->whole.crash = NULL;
    writer->result = result;
    writer->is_from_topic = is_from_topic;
    cm_dating dating = cm_dating_of(summary, seen_at, is_from_topic);
    int64_t stated = summary->received_at ? summary->received_at : dating.time;
    // A file's `seen_at` is this machine's own word, which serves only where there is no other.
    cm_confirmed_time_note(confirmed, is_from_topic || !confirmed->time ? seen_at : stated);
    cm_transaction_begin(&writer->transaction);
    ++*count(writer, summary, seen_at, dating);
    cm_arena_reset(&writer->arena);
}

void cm_writer_count(cm_writer *writer, const cm_result_summary *summary, cm_str result) {
    count_result(writer, summary, result, true);
}

bool cm_writer_add(cm_writer *writer, cm_str result, int64_t seen_at, cm_error *err) {
    cm_result_summary summary;
    bool is_result =
        cm_result_summary_read(writer->json, result, seen_at, &writer->arena, &summary, err);
    if (is_result) {
        CM_SCOPED(cm_buf) packed = {0};
        cm_pack(result, &packed);
        summary.packed = cm_buf_str(&packed);
        count_result(writer, &summary, result, false);
    }
    cm_arena_reset(&writer->arena);
    return is_result;
}

void cm_writer_count_sessions(cm_writer *writer, const cm_sessions *sessions, int64_t seen_at) {
    cm_transaction_begin(&writer->transaction);
    if (sessions->hour < oldest_kept(writer) || !sessions->count)
        return;
    int64_t release = cm_row_ids_release(&writer->transaction.ids, writer->db, sessions->project,
                                         sessions->release);
    cm_session_counts_add(writer->db, sessions, release, seen_at);
}

static int64_t remove_all(cm_writer *writer, sqlite3_stmt *rows, bool expired, int64_t *last_key) {
    CM_VEC(cm_crash_row) crashes = {0};
    cm_arena_reset(&writer->arena);
    while (cm_db_next(writer->db, rows))
        CM_ROWS_PUSH(&writer->arena, &crashes, cm_rows_read(rows, &writer->arena));
    for (size_t i = 0; i < crashes.count; i++) {
        const cm_crash_row *crash = &crashes.items[i];
        cm_transaction_remove(&writer->transaction, crash, expired);
        if (!expired)
            cm_transaction_leave_key(&writer->transaction, crash);
        *last_key = crash->key;
    }
    return (int64_t)crashes.count;
}

int64_t cm_writer_forget(cm_writer *writer, cm_str user) {
    cm_transaction_begin(&writer->transaction);
    sqlite3_stmt *rows =
        cm_db_query(writer->db, "SELECT * FROM crashes WHERE user = ?", CM_INT(user_number(user)));
    return user.size ? remove_all(writer, rows, false, &(int64_t){0}) : 0;
}

void cm_writer_keep_out(cm_writer *writer, cm_str user, int64_t until) {
    cm_transaction_begin(&writer->transaction);
    cm_forgotten_add(&writer->transaction.forgotten, writer->db, user, until);
}

bool cm_writer_expire(cm_writer *writer, cm_error *err) {
    cm_transaction_begin(&writer->transaction);
    cm_session_counts_expire(writer->db, oldest_kept(writer));
    if (!writer->retention)
        return cm_writer_commit(writer, err);
    int64_t confirmed = writer->transaction.confirmed.time;
    if (confirmed && confirmed < cm_db_now() - CM_DAY)
        cm_log(CM_LOG_WARNING,
               "--retention counts back from %s, because no result confirms this machine's clock",
               cm_clock_timestamp(confirmed).text);
    for (int64_t after = -1, removed = MOST_EXPIRED_AT_ONCE; removed == MOST_EXPIRED_AT_ONCE;) {
        cm_transaction_begin(&writer->transaction);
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
