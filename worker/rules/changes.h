// How crashes move between groups, which are signatures or else families, when the rules change.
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
    // Of its first crash, in `texts`. A NUL ends each name.
    uint32_t project, signature_id, names, family_id, function, file;
    uint32_t line;
} cm_changed_group;

/** All zero is empty. */
typedef struct {
    bool is_of_families;
    CM_VEC(cm_move) moves; // One for each crash.
    CM_VEC(cm_changed_group) groups;
    cm_string_map by_crash, by_group;
    cm_string_set texts;
} cm_changes;

void cm_changes_deinit(cm_changes *changes);
/** A crash that is added twice counts once. */
void cm_changes_add(cm_changes *changes, const cm_origin *crash, const cm_verdict *before,
                    const cm_verdict *after);
/** Appends how many crashes would move. Call it before rendering. */
void cm_changes_summarise(const cm_changes *changes, cm_buf *out);
/** Appends each change, largest first. Nothing may be added afterwards. */
void cm_changes_render(cm_changes *changes, bool as_json, cm_buf *out);
