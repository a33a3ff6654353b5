// `helper` rules that may be worth adding. A blamed function that many others call is more likely
// misused by each of them than faulty itself. It can be either, so a person decides.
#pragma once

#include "groups/db/db.h"

enum { CM_HELPER_CALLERS = 5 };

typedef struct {
    cm_str project, function; // The function is normalised.
    cm_str rule;              // A line for a rules file.
    int64_t callers, count;   // Of the crashes that blame it.
} cm_helper;

typedef CM_VEC(cm_helper) cm_helpers;

/** By project, and then with the most callers first. An empty `project` asks for all. They live in
 *  the arena. */
cm_helpers cm_query_helpers(cm_db *db, cm_str project, cm_arena *arena);
/** Appends them as a rules file, with a section for each project. */
void cm_helpers_write(const cm_helpers *helpers, cm_buf *out);
