#include "groups/ingest/samples.h"

#include "groups/db/sample.h"

enum { MOST_SAMPLES = 10 };

typedef struct {
    int64_t crash, release, time, slot;
} listed;

typedef struct cm_sample_list {
    size_t count;
    listed items[MOST_SAMPLES + 1];
} sample_list;

static sample_list *read_list(cm_db *db, int64_t variant, cm_arena *arena) {
    sample_list *list = CM_ARENA_NEW(arena, sample_list, 1);
    sqlite3_stmt *rows = cm_db_query(db,
                                     "SELECT crash, release, time, slot FROM samples WHERE variant "
                                     "= ? AND spike_of IS NULL LIMIT ?",
                                     CM_INT(variant), CM_INT(MOST_SAMPLES));
    while (cm_db_next(db, rows))
        list->items[list->count++] = (listed){cm_db_int(rows, 0), cm_db_int(rows, 1),
                                              cm_db_int(rows, 2), cm_db_int(rows, 3)};
    return list;
}

// A release's sample is renewed about once a day if the variant is busy, and once a week if not. A
// full list takes only a release that came after one of its own, or many releases would take turns.
static bool is_wanted(const sample_list *list, const cm_crash_row *crash) {
    int64_t interval = crash->key % 16 ? 7 * CM_DAY : CM_DAY;
    bool is_newest = list->count < MOST_SAMPLES;
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].release == crash->release &&
            crash->time < list->items[i].time + interval)
            return list->count < CM_SAMPLES;
        is_newest |= crash->release > list->items[i].release ||
                     crash->time >= list->items[i].time + interval;
    }
    return is_newest;
}

static bool shares_release(const sample_list *list, const listed *one) {
    for (const listed *other = list->items; other < list->items + list->count; other++)
        if (other != one && other->release == one->release)
            return true;
    return false;
}

// The oldest whose release has another sample, or else of too many that of the earliest release. It
// may be NULL.
static listed *find_spare(sample_list *list) {
    listed *earliest = list->items, *spare = NULL;
    for (listed *each = list->items; each < list->items + list->count; each++) {
        earliest = each->release < earliest->release ? each : earliest;
        if ((!spare || each->time < spare->time) && shares_release(list, each))
            spare = each;
    }
    return spare || list->count <= MOST_SAMPLES ? spare : earliest;
}

void cm_samples_offer(cm_kept_results *results, cm_known_row *variant, const cm_crash_row *crash,
                      cm_arena *arena) {
    cm_db *db = results->db;
    if (!variant->samples)
        variant->samples = read_list(db, variant->id, arena);
    sample_list *list = variant->samples;
    if (!is_wanted(list, crash))
        return;
    list->items[list->count++] = (listed){crash->key, crash->release, crash->time, crash->slot};
    cm_db_run(db, "INSERT INTO samples(crash, variant, time, release, slot) VALUES(?, ?, ?, ?, ?)",
              CM_INT(crash->key), CM_INT(variant->id), CM_INT(crash->time), CM_INT(crash->release),
              CM_INT(crash->slot));
    listed *spare = list->count > CM_SAMPLES ? find_spare(list) : NULL;
    if (!spare)
        return;
    cm_db_run(db, "DELETE FROM samples WHERE crash = ? AND spike_of IS NULL", CM_INT(spare->crash));
    if (cm_db_changes(db))
        cm_kept_results_release(results, spare->slot);
    *spare = list->items[--list->count];
}
