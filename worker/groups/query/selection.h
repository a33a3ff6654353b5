// The groups that a filter leaves, and how many crashes each then has. Those come from the sums,
// unless the filter chooses among a variant's crashes, which takes a scan of the columns.
#pragma once

#include "groups/columns/scan.h"
#include "groups/query/filter.h"
#include "groups/triage/triage.h"

typedef enum {
    CM_NO_GROUP,
    CM_VARIANT,
    CM_SIGNATURE,
    CM_REASON,
    CM_FAMILY,
    CM_UNRESOLVED
} cm_group_type;

/** A row of `groups`. */
typedef struct {
    uint8_t type, status;
    bool is_new, is_back, is_spiking;
    uint32_t signature, family;                 // Of a variant. The family may be 0.
    uint32_t next_in_signature, next_in_family; // The chosen variants, as lists that start there.
    uint32_t first_seen, last_seen;             // After a scan, only if the filter sorts by them.
    int64_t count, stored_count, stored_users;
    uint64_t name_order;
} cm_entry;

/** It lives in its arena. */
typedef struct {
    cm_db *db;
    cm_arena *arena;
    cm_filter filter; // With the project's own name.
    cm_narrowing by;
    int64_t now;
    cm_entry *entries; // By id.
    size_t entry_count;
    CM_VEC(uint32_t) variants; // Those that are chosen.
    CM_VEC(uint32_t) groups;   // All others that have crashes of the project and the kind.
} cm_selection;

/** Fails with CM_USAGE for a filter that cannot be answered. */
bool cm_selection_init(cm_selection *self, cm_db *db, const cm_filter *filter, cm_arena *arena,
                       cm_error *err);
/** Chooses the variants of the filter's project, kind and status. */
void cm_selection_load(cm_selection *self);
/** Chooses the variants of one signature, family or unresolved id instead. */
void cm_selection_load_group(cm_selection *self, int64_t group);
/** Sets the chosen variants' counts, and drops those that have none. */
void cm_selection_count(cm_selection *self);
/** Keeps the variants of the filter's family, if it has one. */
void cm_selection_keep_family(cm_selection *selection);
/** Keeps the variants whose flag, by id, is set. */
void cm_selection_keep(cm_selection *self, const bool *is_kept);
/** Sums the chosen variants up in their groups, and settles the marks of those. */
void cm_selection_sum(cm_selection *self);

/** A group, or a share of it, for sorting. */
typedef struct {
    uint32_t id;
    int64_t count;
} cm_part;

typedef CM_VEC(cm_part) cm_parts;

int cm_part_largest_first(const void *left, const void *right);

/** For a scan of the chosen variants. Each has its id as its number. */
cm_wanted cm_selection_wanted(const cm_selection *self);

static inline bool cm_entry_is_failure(const cm_selection *self, const cm_entry *variant) {
    return self->entries[variant->signature].type == CM_REASON;
}

/** A group's first chosen variant, and then each next one. It ends with 0. */
static inline uint32_t cm_selection_next(const cm_selection *self, uint32_t group,
                                         uint32_t variant) {
    const cm_entry *entry = &self->entries[variant ? variant : group];
    return self->entries[group].type >= CM_FAMILY ? entry->next_in_family
                                                  : entry->next_in_signature;
}
