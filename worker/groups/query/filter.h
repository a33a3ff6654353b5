// What a page, the API or `groups top` asks for.
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "model/crash.h"

enum { CM_DEFAULT_ROWS = 50, CM_DEFAULT_TREND_HOURS = 7 * 24, CM_MOST_FILTER_TAGS = 16 };

/** An empty text does not narrow the choice, but an empty kind is "crash". */
typedef struct {
    cm_str project, release, family, words;
    cm_str kind;                      // Or "all".
    cm_str status;                    // Or "all", or "active", which is open or regressed.
    cm_str since;                     // A time, or an age such as "24h".
    cm_str tags[CM_MOST_FILTER_TAGS]; // Each is KEY:VALUE.
    size_t tag_count;
    cm_str mark; // "new", "spiking" or "back".
    cm_str sort; // "count", "users", "last_seen" or "first_seen".
    cm_str id; // Of a signature, a family, an unresolved place or a crash, where one is asked for.
    cm_str category;  // Of the breadcrumbs that a crash's page shows.
    cm_str against;   // The release to compare with.
    cm_str fold;      // As a link states it: "family", "none" or nothing.
    bool folds;       // By family.
    bool is_for_page; // Its list shows no variants or releases, and by default only what is active.
    int64_t trend_hours; // 0 follows `since`.
    int64_t limit, offset;
} cm_filter;

/** Skips an empty one, and one that it has. */
bool cm_filter_add_tag(cm_filter *filter, cm_str tag, cm_error *err);
/** Fails with CM_USAGE if a word is none of its choices. */
bool cm_filter_check(const cm_filter *filter, cm_error *err);
/** Appends the query string that asks for it, for a link. */
void cm_filter_write(const cm_filter *filter, cm_buf *out);
