// triage/ is what people decide about a family. changes.h takes their changes, and follow_up.h has
// those follow the crashes: to the family that takes them over, and back open when a fix fails.
#pragma once

#include "groups/db/db.h"

typedef enum {
    CM_STATUS_OPEN,
    CM_STATUS_REGRESSED,
    CM_STATUS_FIXED,
    CM_STATUS_IGNORED,
    CM_STATUS_COUNT
} cm_status;

const char *cm_status_name(cm_status status);
/** Any other word is open. */
cm_status cm_status_of(cm_str word);

/** All zero is a family that no one has touched. */
typedef struct {
    cm_status status;
    cm_str fixed_in, link, note, assignee;
} cm_triage;

typedef struct {
    int64_t time;
    cm_str who, field, value; // `who` is empty for crashmill itself, and for a bare token.
} cm_history_entry;

typedef CM_VEC(cm_history_entry) cm_history;

// A family is named by its project and its id. What these return lives in the arena.
cm_triage cm_triage_read(cm_db *db, cm_str project, cm_str family, cm_arena *arena);
/** The latest entries, newest first. */
cm_history cm_history_read(cm_db *db, cm_str project, cm_str family, cm_arena *arena);
void cm_history_add(cm_db *db, cm_str project, cm_str family, cm_history_entry entry);
