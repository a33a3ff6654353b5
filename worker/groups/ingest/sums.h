// Changes to the tables that sum crashes up. They gather in memory, and are written once for each
// transaction.
#pragma once

#include "base/intmap.h"
#include "groups/db/db.h"

/** A row of `crashes`. `key_check`, the column `proof`, tells apart crashes whose keys collide. */
typedef struct {
    int64_t key, key_check, rank, group, user, release, time, rules;
    cm_str images;
} cm_crash_row;

typedef struct {
    int64_t group, within; // `within` is a release, an hour or an image.
    int64_t count, other;  // `other` counts a group's users, or the blames of an image.
    int64_t first, last;   // Of the crashes that were added.
    int64_t arrived_at;    // The earliest of those.
    int64_t first_gone, last_gone;
    bool has_expired;
} cm_sum;

typedef struct {
    cm_intmap places;
    CM_VEC(cm_sum) all;
} cm_sum_table;

/** All zero is empty. */
typedef struct {
    cm_sum_table groups, releases, hours, images, release_hours;
    bool has_removed;
} cm_sums;

void cm_sums_deinit(cm_sums *sums);

void cm_sums_add(cm_sums *sums, const cm_crash_row *crash, int64_t arrived_at);
void cm_sums_add_user(cm_sums *sums, int64_t group);
/** `was_last_of_user` is about the crash's group. */
void cm_sums_remove(cm_sums *sums, const cm_crash_row *crash, bool was_last_of_user, bool expired);
/** Also deletes the groups and releases that have no crash left. The sums are then empty. */
void cm_sums_write(cm_sums *sums, cm_db *db);
