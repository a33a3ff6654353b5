#include "groups/ingest/rows.h"

// A statement of many rows opens its table once, and finds its place near the row before. With
// one row in each, counting 300,000 small results took about 15% more CPU time.
#define FOUR_OF(row) row "," row "," row "," row
#define MANY_OF(row) FOUR_OF(FOUR_OF(FOUR_OF(row)))
#define CRASH "(?,?,?,?,?,?,?,?,?,?,?)"
enum { MANY = 64, COLUMNS = 11 };

void cm_rows_deinit(cm_rows *rows) {
    free(rows->waiting.items);
    cm_intmap_deinit(&rows->keys);
    cm_arena_deinit(&rows->images);
}

cm_crash_row cm_rows_read(sqlite3_stmt *row, cm_arena *arena) {
    return (cm_crash_row){cm_db_int(row, 0), cm_db_int(row, 1), cm_db_int(row, 2),
                          cm_db_int(row, 3), cm_db_int(row, 4), cm_db_int(row, 5),
                          cm_db_int(row, 6), cm_db_int(row, 7), cm_db_text(row, 8, arena),
                          cm_db_int(row, 9), cm_db_int(row, 10)};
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
    *out++ = CM_INT(crash->slot);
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

// OR FAIL spares the journal of each statement. After a fault nothing is committed anyway.
static void insert_all(const cm_crash_row *all, size_t total, cm_db *db) {
    cm_db_value values[MANY * COLUMNS + 2];
    for (size_t done = 0; done < total;) {
        size_t count = total - done < MANY ? 1 : MANY;
        cm_db_value *end = values + 1;
        for (size_t i = 0; i < count; i++)
            end = put_crash(&all[done++], end);
        *end = (cm_db_value){0};
        const char *sql = count == 1 ? "INSERT INTO crashes VALUES" CRASH
                                     : "INSERT OR FAIL INTO crashes VALUES" MANY_OF(CRASH);
        cm_db_finish(db, cm_db_start(db, sql, values));
    }
}

void cm_rows_write(cm_rows *rows, cm_db *db, cm_sums *sums) {
    size_t count = rows->waiting.count;
    const cm_crash_row *all = rows->waiting.items;
    CM_VEC_SORT(&rows->waiting, by_key);
    insert_all(all, count, db);
    CM_VEC_SORT(&rows->waiting, by_variant_and_user);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && by_variant_and_user(&all[first], &all[end]) == 0)
            end++;
        cm_sums_change_user(sums, db, &all[first], (int64_t)(end - first));
    }
    cm_sums_write_users(sums, db);
    cm_rows_deinit(rows);
    *rows = (cm_rows){0};
}

void cm_rows_delete(cm_db *db, const cm_crash_row *crash, cm_sums *sums) {
    cm_db_run(db, "DELETE FROM crashes WHERE key = ?", CM_INT(crash->key));
    cm_sums_change_user(sums, db, crash, -1);
    cm_sums_write_users(sums, db);
}
