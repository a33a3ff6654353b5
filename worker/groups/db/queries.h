// The database's answers, as JSON. The pages are drawn from the same JSON.
#pragma once

#include "groups/db/db.h"

/** An empty text asks for nothing. */
typedef struct {
    cm_str project, release, family, words;
    cm_str mark; // "new", "spiking" or "back".
    cm_str sort; // "count", "users", "last_seen" or "first_seen".
    cm_str id;   // Of the signature, for cm_query_group.
    bool folds;  // By family.
    int64_t trend_hours, limit, offset;
} cm_filter;

/** The row ids of the groups that match, in order. */
sqlite3_stmt *cm_query_ids(cm_db *db, const cm_filter *filter);
/** Appends one group, as `groups top` prints it. */
void cm_query_summary(cm_db *db, int64_t id, cm_buf *out);

/** Each appends an object, or returns false if there is nothing by that name. */
typedef bool cm_query(cm_db *db, const cm_filter *filter, cm_buf *out);
cm_query cm_query_groups, cm_query_group, cm_query_failures;
