// How crashes move between groups when the rules change.
#pragma once

#include "base/buf.h"
#include "base/string_map.h"
#include "model/verdict.h"

typedef struct {
    uint32_t from, to; // Numbers of groups. 0 is the failure bucket.
    uint32_t count;    // Of crashes.
    uint8_t rank;      // Which of a crash's results is the better.
    bool changes_family;
} cm_move;

typedef struct {
    uint32_t project, id, names; // In `texts`. A NUL ends each name.
} cm_changed_group;

/** All zero is empty. */
typedef struct {
    CM_VEC(cm_move) moves; // One for each crash.
    CM_VEC(cm_changed_group) groups;
    cm_string_map by_crash, by_group;
    cm_string_set texts;
} cm_changes;

void cm_changes_deinit(cm_changes *changes);
/** A crash that is added twice counts once. */
void cm_changes_add(cm_changes *changes, const cm_origin *crash, const cm_verdict *before,
                    const cm_verdict *after);
/** Appends each change, largest first. Nothing may be added afterwards. */
void cm_changes_render(cm_changes *changes, bool as_json, cm_buf *out);
