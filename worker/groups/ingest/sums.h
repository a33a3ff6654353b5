// Changes to the tables that sum crashes up. They gather in memory, and are written once for each
// transaction. A crash is summed in three groups: its variant, and that one's signature and family.
#pragma once

#include "base/intmap.h"
#include "groups/db/db.h"

/** A row of `crashes`. `key_check`, the column `proof`, tells apart crashes whose keys collide. */
typedef struct {
    int64_t key, key_check, rank, variant, user, release, time, rules;
    cm_str images;
    int64_t culprit;
} cm_crash_row;

typedef struct {
    int64_t group, within; // `within` is a release, an hour, an image or a culprit.
    int64_t count, other;  // `other` counts a group's users, or the blames of an image.
    int64_t first, last;   // Of the crashes that were added.
    int64_t arrived_at;    // The earliest of those.
    int64_t first_gone, last_gone;
    int64_t signature, family; // Of a variant.
    int64_t asked_at;          // One more than `variants_made` was when `lists_users` was read.
    bool is_variant, has_expired, lists_users;
} cm_sum;

typedef struct {
    cm_intmap places;
    CM_VEC(cm_sum) all;
} cm_sum_table;

typedef struct {
    int64_t group, hour, release, count;
} cm_hour_sum;

/** All zero is empty. */
typedef struct {
    cm_sum_table groups, releases, images, culprits, release_hours;
    cm_intmap hour_places;
    CM_VEC(cm_hour_sum) hours;
    int64_t variants_made; // The writer counts them, because each may make a group list its users.
    bool has_removed;
} cm_sums;

void cm_sums_deinit(cm_sums *sums);

void cm_sums_add(cm_sums *sums, cm_db *db, const cm_crash_row *crash, int64_t arrived_at);
void cm_sums_remove(cm_sums *sums, cm_db *db, const cm_crash_row *crash, bool expired);
/** The crash's user came to its variant (1), or left it (-1). */
void cm_sums_change_user(cm_sums *sums, cm_db *db, const cm_crash_row *crash, int by);
/** Also deletes the groups and releases that have no crash left. The sums are then empty. */
void cm_sums_write(cm_sums *sums, cm_db *db);
