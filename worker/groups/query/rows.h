// One group or family as a typed row. queries.h chooses them, and says what holds for all.
#pragma once

#include "groups/query/figures.h"

/** The crashes of a signature, a family, a reason for failing or an unresolved id. */
typedef struct {
    int64_t id;    // Of its row.
    cm_str name;   // Its id in results, or the failures' reason.
    cm_str family; // The id of a signature's commonest.
    cm_str project, project_title, kind, reason, rules;
    cm_str new_in, back_in; // A current release, or empty.
    int64_t spiking_since;  // 0 unless it is spiking.
    bool is_regrouped;
    cm_names signature;
    cm_names written; // For a page: the same functions as they are written, where that is known.
    cm_figures figures;
    cm_str match;       // The line that a search found.
    cm_samples samples; // In details and failures. The first is the one to show.
} cm_group;

typedef CM_VEC(cm_group) cm_groups;

/** A family, or the crashes of an unresolved id, whose variants are their reasons for failing. */
typedef struct {
    cm_group group;
    bool is_unresolved;
    cm_names ids;       // Those that were joined or merged, and its own.
    cm_culprit culprit; // For an unresolved id, only the image.
    cm_str offset;      // In that image, of an unresolved id.
    cm_str message;     // Of the sample that it would show.
    cm_triage triage;
    cm_groups variants; // Signatures with the figures of this family's share, largest first.
    int64_t variant_count;
} cm_family;

typedef CM_VEC(cm_family) cm_families;

// Each of these starts a row, which must not move. Finish it once the figuring has run.
void cm_group_start(cm_group *group, cm_figuring *figuring, uint32_t id);
void cm_family_start(cm_family *family, cm_figuring *figuring, uint32_t id, int64_t most_variants,
                     int64_t skipped_variants);
void cm_group_finish(cm_group *group, const cm_selection *selection);
void cm_family_finish(cm_family *family, const cm_selection *selection);

/** A whole row but for its figures and variants. */
cm_family cm_family_describe(const cm_selection *selection, uint32_t id);

/** What to call it: its culprit as written, or else its image and offset, or its id. */
cm_str cm_family_title(const cm_family *family, cm_arena *arena);
/** Such as "draw.cc:88", without the folder. It may be empty. */
cm_str cm_family_place(const cm_family *family, cm_arena *arena);
/** The start of its message, on one line. */
cm_str cm_family_message_line(const cm_family *family, cm_arena *arena);
