#include "groups/query/shown_samples.h"

typedef struct {
    int64_t crash, time, release;
    uint32_t variant;
} candidate;

typedef CM_VEC(candidate) candidates;

static void add_candidates(const cm_selection *selection, sqlite3_stmt *rows, candidates *all) {
    while (cm_db_next(selection->db, rows)) {
        candidate each = {cm_db_int(rows, 0), cm_db_int(rows, 1), cm_db_int(rows, 2),
                          (uint32_t)cm_db_int(rows, 3)};
        if (cm_narrowing_takes(&selection->by, selection->db, cm_db_int(rows, 4), each.time,
                               each.release))
            CM_ROWS_PUSH(selection->arena, all, each);
    }
}

#define CANDIDATES "SELECT crash, time, release, variant, slot FROM samples"

// Those of the largest variants, as many as give a choice.
static candidates find_candidates(const cm_selection *selection, int64_t group,
                                  int64_t spiking_since, int64_t latest_slot, size_t most) {
    cm_db *db = selection->db;
    candidates all = {0};
    cm_parts variants = {0};
    for (uint32_t id = 0; (id = cm_selection_next(selection, (uint32_t)group, id));)
        CM_ROWS_PUSH(selection->arena, &variants, (cm_part){id, selection->entries[id].count});
    CM_VEC_SORT(&variants, cm_part_largest_first);
    for (size_t i = 0; spiking_since && i < variants.count && !all.count; i++)
        add_candidates(selection,
                       cm_db_query(db, CANDIDATES " WHERE variant = ? AND spike_of AND time >= ?",
                                   CM_INT(variants.items[i].id), CM_INT(spiking_since)),
                       &all);
    for (size_t i = 0; i < variants.count && (i < most || !all.count) && i < 10 * most; i++)
        add_candidates(selection,
                       cm_db_query(db,
                                   CANDIDATES " WHERE variant = ? ORDER BY time DESC, rowid DESC",
                                   CM_INT(variants.items[i].id)),
                       &all);
    if (latest_slot)
        add_candidates(
            selection,
            cm_db_query(
                db,
                "SELECT crash, time, release, variant, results.slot FROM results CROSS JOIN crashes"
                " ON key = crash WHERE results.slot = ?",
                CM_INT(latest_slot)),
            &all);
    return all;
}

typedef enum { OTHER_RELEASE, OTHER_VARIANT, ANY_OTHER, CHOICE_COUNT } choice;

static bool adds_something(const candidate *one, const candidates *taken, choice by) {
    for (const candidate *other = taken->items; other != taken->items + taken->count; other++)
        if (other->crash == one->crash || (by == OTHER_VARIANT && other->variant == one->variant) ||
            (by == OTHER_RELEASE && other->release == one->release))
            return false;
    return by != ANY_OTHER || taken->count < CM_SAMPLES;
}

cm_samples cm_shown_samples(const cm_selection *selection, int64_t group, int64_t spiking_since,
                            int64_t latest_slot, size_t most) {
    candidates all = find_candidates(selection, group, spiking_since, latest_slot, most),
               taken = {0};
    cm_samples samples = {0};
    for (choice by = 0; by < CHOICE_COUNT; by++) {
        size_t limit = by == OTHER_RELEASE ? (most + 1) / 2 : most;
        for (size_t i = 0; i < all.count && samples.count < limit; i++) {
            cm_sample sample;
            if (!adds_something(&all.items[i], &taken, by) ||
                !cm_sample_read(selection->db, all.items[i].crash, &sample, selection->arena))
                continue;
            CM_ROWS_PUSH(selection->arena, &taken, all.items[i]);
            CM_ROWS_PUSH(selection->arena, &samples, sample);
        }
    }
    if (samples.count)
        cm_sort(samples.items + 1, samples.count - 1, sizeof *samples.items,
                cm_sample_newest_first);
    return samples;
}
