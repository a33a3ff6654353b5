// The figures of some groups, or of parts of them, under a selection's filter.
#pragma once

#include "groups/db/sample.h"
#include "groups/query/selection.h"

/** Crashes over time: `steps` counts, each of `step_hours`. */
typedef struct {
    int64_t start, step_hours, steps;
    int64_t *counts; // NULL where it only names a span of time.
} cm_trend;

typedef struct {
    int64_t count, users; // 0 users means that they are unknown.
    int64_t first_seen, last_seen;
    cm_trend trend;
    cm_names releases;   // The latest, in order, oldest first.
    int64_t latest_slot; // Set by a scan.
} cm_figures;

/** Set the first three, and leave the rest zero. */
typedef struct {
    const cm_selection *selection;
    cm_trend span; // With no steps there are no trends.
    int64_t most_releases;
    CM_VEC(struct cm_figures_task) tasks;
    cm_wanted wanted;
} cm_figuring;

/** Asks for the figures of a group's chosen variants. For a signature's share of a family, give
 * that `family`, after it was added itself. Otherwise give 0. */
void cm_figuring_add(cm_figuring *self, uint32_t group, uint32_t family, cm_figures *figures);
/** Fills in all that was asked for, with at most one scan. */
void cm_figuring_run(cm_figuring *self);

/** The span that a filter asks for. Unless it says so, that is the week up to `latest`. */
cm_trend cm_trend_span(const cm_selection *selection, int64_t most_steps, int64_t latest);
