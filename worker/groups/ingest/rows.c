#include "groups/ingest/rows.h"

// A statement of many rows opens its table once, and finds its place near the row before.
#define FOUR_OF(row) row "," row "," row "," row
#define MANY_OF(row) FOUR_OF(FOUR_OF(FOUR_OF(row)))
#define CRASH "(?,?,?,?,?,?,?,?,?)"
#define MEMBER "(?,?,?,?,?)"
enum { MANY = 64, MOST_COLUMNS = 9 };

typedef struct {
    const char *insert_one, *insert_many;
    cm_db_value *(*put)(const cm_counted *crash, cm_db_value *out);
} table;

void cm_rows_deinit(cm_rows *rows) {
    free(rows->waiting.items);
    cm_intmap_deinit(&rows->keys);
    cm_arena_deinit(&rows->images);
}

void cm_rows_add(cm_rows *rows, const cm_counted *crash) {
    CM_VEC_PUSH(&rows->waiting, *crash);
    if (crash->images.size)
        CM_VEC_LAST(&rows->waiting).images = cm_arena_copy(&rows->images, crash->images);
    *cm_intmap_at(&rows->keys, (uint64_t)crash->key) = 1;
}

bool cm_rows_hold(const cm_rows *rows, int64_t key) {
    return cm_intmap_get(&rows->keys, (uint64_t)key);
}

static cm_db_value *put_crash(const cm_counted *crash, cm_db_value *out) {
    const int64_t numbers[] = {crash->key,  crash->proof,   crash->rank, crash->group,
                               crash->user, crash->release, crash->time, crash->rules};
    for (size_t i = 0; i < CM_COUNT(numbers); i++)
        *out++ = CM_INT(numbers[i]);
    *out = CM_BLOB(crash->images);
    return out + 1;
}

static cm_db_value *put_member(const cm_counted *crash, cm_db_value *out) {
    const int64_t numbers[] = {crash->group, crash->user, crash->release, crash->time, crash->key};
    for (size_t i = 0; i < CM_COUNT(numbers); i++)
        *out++ = CM_INT(numbers[i]);
    return out;
}

// A waiting crash, and what it is being sorted by.
typedef struct {
    uint64_t number;
    const cm_counted *crash;
} place;

// A radix sort, so rows that are equal keep their order. `places` has room for as many again.
static void sort_by(size_t field, place *places, size_t count) {
    enum { BITS = 11, MASK = (1 << BITS) - 1 };
    place *from = places, *to = places + count;
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t number;
        memcpy(&number, (const char *)from[i].crash + field, sizeof number);
        from[i].number = (uint64_t)number ^ UINT64_C(1) << 63;
        differing |= from[i].number ^ from[0].number;
    }
    for (int shift = 0; shift < 64 && differing >> shift; shift += BITS) {
        uint32_t starts[MASK + 2] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].number >> shift & MASK) + 1]++;
        for (size_t digit = 0; digit < MASK; digit++)
            starts[digit + 1] += starts[digit];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i].number >> shift & MASK]++] = from[i];
        place *sorted = to;
        to = from;
        from = sorted;
    }
    memmove(places, from, count * sizeof *places);
}

static void insert_all(const place *places, size_t total, cm_db *db, const table *into) {
    cm_db_value values[MANY * MOST_COLUMNS + 2];
    for (size_t done = 0; done < total;) {
        size_t count = total - done < MANY ? 1 : MANY;
        cm_db_value *end = values + 1;
        for (size_t i = 0; i < count; i++)
            end = into->put(places[done++].crash, end);
        *end = (cm_db_value){0};
        cm_db_finish(db,
                     cm_db_start(db, count == 1 ? into->insert_one : into->insert_many, values));
    }
}

static bool is_only_one_of_user(cm_db *db, const cm_counted *crash) {
    return crash->user && !cm_db_run(db, "SELECT 1 FROM members WHERE grp = ? AND user = ? LIMIT 1",
                                     CM_INT(crash->group), CM_INT(crash->user));
}

void cm_rows_write(cm_rows *rows, cm_db *db, cm_sums *sums) {
    // OR FAIL spares the journal of each statement. After a fault nothing is committed anyway.
    static const table crashes = {"INSERT INTO crashes VALUES" CRASH,
                                  "INSERT OR FAIL INTO crashes VALUES" MANY_OF(CRASH), put_crash};
    static const table members = {"INSERT INTO members VALUES" MEMBER,
                                  "INSERT OR FAIL INTO members VALUES" MANY_OF(MEMBER), put_member};
    size_t count = rows->waiting.count;
    place *places = cm_alloc(2 * count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i].crash = &rows->waiting.items[i];
    sort_by(offsetof(cm_counted, key), places, count);
    insert_all(places, count, db, &crashes);
    sort_by(offsetof(cm_counted, user), places, count);
    sort_by(offsetof(cm_counted, group), places, count);
    for (size_t i = 0; i < count; i++) {
        const cm_counted *crash = places[i].crash, *last = i ? places[i - 1].crash : NULL;
        bool is_repeat = last && last->group == crash->group && last->user == crash->user;
        if (!is_repeat && is_only_one_of_user(db, crash))
            cm_sums_add_user(sums, crash->group);
    }
    insert_all(places, count, db, &members);
    free(places);
    cm_rows_deinit(rows);
    *rows = (cm_rows){0};
}

bool cm_rows_delete(cm_db *db, const cm_counted *crash) {
    cm_db_run(db, "DELETE FROM crashes WHERE key = ?", CM_INT(crash->key));
    cm_db_run(db, "DELETE FROM members WHERE (grp, user, release, time, crash) = (?, ?, ?, ?, ?)",
              CM_INT(crash->group), CM_INT(crash->user), CM_INT(crash->release),
              CM_INT(crash->time), CM_INT(crash->key));
    return is_only_one_of_user(db, crash);
}
