// Counts crashes into the database, and takes them out again. A crash counts once, under the best
// of its results.
//
// result_summary.h reads what is needed of a result, and dating.h tells when its crash happened.
// The writer then decides whether it is new, replaces an earlier result or is left out.
// transaction.h carries that out: rows.h writes the crash's own rows, and sums.h the tables that
// pages read.
//
// A writer is for one thread at a time. A fault in the database shows at the next commit.
#pragma once

#include "groups/db/db.h"
#include "groups/ingest/result_summary.h"
#include "queue/sessions.h"

typedef struct cm_writer cm_writer;

typedef struct {
    uint64_t added, replaced, repeated, too_old, forgotten;
} cm_writer_totals;

/** Borrows `db`. Crashes older than `retention_days` are not kept, unless that is 0. */
cm_writer *cm_writer_create(cm_db *db, uint64_t retention_days);
/** Sets the most that whole results take. */
void cm_writer_limit_results(cm_writer *writer, uint64_t bytes);
/** Accepts NULL. */
void cm_writer_destroy(cm_writer *writer);
CM_DEFINE_DROP(cm_writer)

/** Counts a file's result, in the open transaction or a new one. `seen_at` serves if it has no
 * time. Returns false if it is not a result. */
bool cm_writer_add(cm_writer *writer, cm_str result, int64_t seen_at, cm_error *err);
/** The same for a topic's result, whose summary has been read. */
void cm_writer_count(cm_writer *writer, const cm_result_summary *summary, cm_str result);
void cm_writer_count_sessions(cm_writer *writer, const cm_sessions *sessions, int64_t seen_at);
/** Removes the crashes of a user, as results name them, for good. Returns how many there were. */
int64_t cm_writer_forget(cm_writer *writer, cm_str user);
/** Keeps out the user's crashes from before `until` that have not been counted yet. */
void cm_writer_keep_out(cm_writer *writer, cm_str user, int64_t until);
/** Removes the crashes that are past retention, and commits. */
bool cm_writer_expire(cm_writer *writer, cm_error *err);

/** Whether the transaction is large or old enough to be committed. */
bool cm_writer_is_due(const cm_writer *writer);
/** All since the last commit is kept, or none of it. */
bool cm_writer_commit(cm_writer *writer, cm_error *err);

const cm_writer_totals *cm_writer_totals_of(const cm_writer *writer);
