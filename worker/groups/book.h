// Counts crashes into the database, and takes them out again.
#pragma once

#include "groups/db.h"
#include "groups/entry.h"

typedef struct cm_book cm_book;

typedef struct {
    uint64_t added, replaced, repeated, too_old, forgotten;
} cm_book_totals;

/** Borrows `db`. Crashes older than `retention_days` are not kept, unless that is 0. */
cm_book *cm_book_create(cm_db *db, uint64_t retention_days);
void cm_book_destroy(cm_book *book);
CM_DEFINE_DROP(cm_book)

/** Counts a file's result, in the open transaction or a new one. `seen_at` serves if it has no
 * time. Returns false if it is not a result. */
bool cm_book_add(cm_book *book, cm_str result, int64_t seen_at, cm_error *err);
/** The same for a topic's result, whose entry has been read. `seen_at` is its message's time. */
void cm_book_count(cm_book *book, const cm_entry *entry, cm_str result, int64_t seen_at);
/** Removes the crashes of a user, as results name them, for good. Returns how many there were. */
int64_t cm_book_forget(cm_book *book, cm_str user);
/** Keeps out the user's crashes from before `until` that have not been counted yet. */
void cm_book_keep_out(cm_book *book, cm_str user, int64_t until);
/** Removes the crashes that are past retention, and commits. */
bool cm_book_expire(cm_book *book, cm_error *err);

/** Whether the transaction is large or old enough to be committed. */
bool cm_book_is_due(const cm_book *book);
/** All since the last commit is kept, or none of it. */
bool cm_book_commit(cm_book *book, cm_error *err);

const cm_book_totals *cm_book_totals_of(const cm_book *book);
