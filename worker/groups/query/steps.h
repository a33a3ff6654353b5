// What happened before a family's crashes, and not before the project's others.
#pragma once

#include "groups/db/sample.h"

enum { CM_COMPARED_CRASHES = 100 };

/** The slots of the last crashes that were noted. All zero is empty. */
typedef struct {
    int64_t slots[CM_COMPARED_CRASHES];
    size_t noted;
} cm_recent_crashes;

static inline void cm_recent_crashes_note(cm_recent_crashes *self, int64_t slot) {
    self->slots[self->noted++ % CM_COMPARED_CRASHES] = slot;
}

typedef struct {
    cm_str text;           // The category and the message, with a # for each number.
    int64_t count, others; // The crashes that it came before.
    double lead;           // How much larger the first share is.
} cm_step;

typedef struct {
    CM_VEC(cm_step) telling; // The most telling first.
    int64_t count, others;   // The crashes that were compared. They all have breadcrumbs.
} cm_steps;

cm_steps cm_steps_compare(cm_db *db, const cm_recent_crashes *own, const cm_recent_crashes *others,
                          cm_arena *arena);
/** Appends the step that a breadcrumb stands for. */
void cm_step_add_text(const cm_breadcrumb *crumb, cm_buf *out);
