#include "groups/ingest/rows.h"

// A statement of many rows opens its table once, and finds its place near the row before. With
// one row in each, counting 300,000 small results took about 15% more CPU time.
#define FOUR_OF(row) row "," row "," row "," row
#define MANY_OF(row) FOUR_OF(FOUR_OF(FOUR_OF(row)))
#define CRASH "(?,?,?,?,?,?,?,?,?,?,0)"
#define MEMBER "(?,?,?,?,?)"
enum { MANY = 64, MOST_COLUMNS = 10 };

typedef struct {
    const char *insert_one, *insert_many;
    cm_db_value *(*put)(const cm_crash_row *crash, cm_db_value *out);
} table;

void cm_rows_deinit(cm_rows *rows) {
    free(rows->waiting.items);
    cm_intmap_deinit(&rows->keys);
    cm_arena_deinit(&rows->images);
}

cm_crash_row cm_rows_read(sqlite3_stmt *row, cm_arena *arena) {
    return (cm_crash_row){cm_db_int(row, 0), cm_db_int(row, 1), cm_db_int(row, 2),
                          cm_db_int(row, 3), cm_db_int(row, 4), cm_db_int(row, 5),
                          cm_db_int(row, 6), cm_db_int(row, 7), cm_db_text(row, 8, arena),
                          cm_db_int(row, 9)};
}

void cm_rows_add(cm_rows *rows, const cm_crash_row *crash) {
    CM_VEC_PUSH(&rows->waiting, *crash);
    if (crash->images.size)
        CM_VEC_LAST(&rows->waiting).images = cm_arena_copy(&rows->images, crash->images);
    *cm_intmap_at(&rows->keys, (uint64_t)crash->key) = 1;
}

bool cm_rows_hold(const cm_rows *rows, int64_t key) {
    return cm_intmap_get(&rows->keys, (uint64_t)key);
}

static cm_db_value *put_crash(const cm_crash_row *crash, cm_db_value *out) {
    const int64_t numbers[] = {crash->key,  crash->key_check, crash->rank, crash->variant,
                               crash->user, crash->release,   crash->time, crash->rules};
    for (size_t i = 0; i < CM_COUNT(numbers); i++)
        *out++ = CM_INT(numbers[i]);
    *out++ = CM_BLOB(crash->images);
    *out++ = CM_INT(crash->culprit);
    return out;
}

static cm_db_value *put_member(const cm_crash_row *crash, cm_db_value *out) {
    const int64_t numbers[] = {crash->variant, crash->user, crash->release, crash->time,
                               crash->key};
    for (size_t i = 0; i < CM_COUNT(numbers); i++)
        *out++ = CM_INT(numbers[i]);
    return out;
}

static int by_key(const void *left, const void *right) {
    return CM_COMPARE(((const cm_crash_row *)left)->key, ((const cm_crash_row *)right)->key);
}

static int by_variant_and_user(const void *left, const void *right) {
    const cm_crash_row *a = left, *b = right;
    return a->variant != b->variant ? CM_COMPARE(a->variant, b->variant)
                                    : CM_COMPARE(a->user, b->user);
}

static void insert_all(const cm_crash_row *all, size_t total, cm_db *db, const table *into) {
    cm_db_value values[MANY * MOST_COLUMNS + 2];
    for (size_t done = 0; done < total;) {
        size_t count = total - done < MANY ? 1 : MANY;
        cm_db_value *end = values + 1;
        for (size_t i = 0; i < count; i++)
            end = into->put(&all[done++], end);
        *end = (cm_db_value){0};
        cm_db_finish(db,
                     cm_db_start(db, count == 1 ? into->insert_one : into->insert_many, values));
    }
}

static bool is_only_one_of_user(cm_db *db, const cm_crash_row *crash) {
    return crash->user &&
           !cm_db_run(db, "SELECT 1 FROM members WHERE variant = ? AND user = ? LIMIT 1",
                      CM_INT(crash->variant), CM_INT(crash->user));
}

void cm_rows_write(cm_rows *rows, cm_db *db, cm_sums *sums) {
    // OR FAIL spares the journal of each statement. After a fault nothing is committed anyway.
    static const table crashes = {"INSERT INTO crashes VALUES" CRASH,
                                  "INSERT OR FAIL INTO crashes VALUES" MANY_OF(CRASH), put_crash};
    static const table members = {"INSERT INTO members VALUES" MEMBER,
                                  "INSERT OR FAIL INTO members VALUES" MANY_OF(MEMBER), put_member};
    size_t count = rows->waiting.count;
    const cm_crash_row *all = rows->waiting.items;
    CM_VEC_SORT(&rows->waiting, by_key);
    insert_all(all, count, db, &crashes);
    CM_VEC_SORT(&rows->waiting, by_variant_and_user);
    for (size_t i = 0; i < count; i++) {
        bool is_repeat = i && by_variant_and_user(&all[i - 1], &all[i]) == 0;
        if (!is_repeat && is_only_one_of_user(db, &all[i]))
            cm_sums_change_user(sums, db, &all[i], 1);
    }
    insert_all(all, count, db, &members);
    cm_rows_deinit(rows);
    *rows = (cm_rows){0};
}

void cm_rows_delete(cm_db *db, const cm_crash_row *crash, cm_sums *sums) {
    cm_db_run(db, "DELETE FROM crashes WHERE key = ?", CM_INT(crash->key));
    cm_db_run(db,
              "DELETE FROM members WHERE (variant, user, release, time, crash) = (?, ?, ?, ?, ?)",
              CM_INT(crash->variant), CM_INT(crash->user), CM_INT(crash->release),
              CM_INT(crash->time), CM_INT(crash->key));
    if (is_only_one_of_user(db, crash))
        cm_sums_change_user(sums, db, crash, -1);
}
