// Changes to the tables that sum crashes up. They gather in memory, and are written once for each
// transaction. A crash is summed in three groups: its variant, and that one's signature and family.
#pragma once

#include "base/intmap.h"
#include "groups/db/db.h"
#include "groups/ingest/sum.h"

/** A row of `crashes`. `key_check`, the column `proof`, tells apart crashes whose keys collide. */
typedef struct {
    int64_t key, key_check, rank, variant, user, release, time, rules;
    cm_str images;
    int64_t culprit, slot;
} cm_crash_row;

typedef struct {
    cm_intmap places;
    CM_VEC(cm_sum) all;
} cm_sum_table;

typedef struct {
    int64_t group, user, by;
} cm_user_change;

/** All zero is empty. */
typedef struct {
    cm_sum_table groups, releases, images, culprits, hours, release_hours, release_totals;
    CM_VEC(cm_user_change) users; // Of signatures and families.
    int64_t variants_made; // The writer counts them, because each may make a group list its users.
    bool has_removed;
} cm_sums;

void cm_sums_deinit(cm_sums *sums);

/** It `is_news` unless the crash only moves here from another family. */
void cm_sums_add(cm_sums *sums, cm_db *db, const cm_crash_row *crash, int64_t arrived_at,
                 bool is_news);
void cm_sums_remove(cm_sums *sums, cm_db *db, const cm_crash_row *crash, bool expired);
/** The crash's user has so many more crashes in its variant. */
void cm_sums_change_user(cm_sums *sums, cm_db *db, const cm_crash_row *crash, int64_t by);
/** Call it after those, and before a variant is made. */
void cm_sums_write_users(cm_sums *sums, cm_db *db);
/** The columns must have been written. Also deletes the groups and releases that have no crash
 * left. The sums are then empty. */
void cm_sums_write(cm_sums *sums, cm_db *db);
