#include "groups/query/details.h"

#include "groups/query/lookup.h"
#include "groups/query/queries.h"
#include "groups/query/shown_samples.h"

enum { DETAIL_STEPS = 720, FAMILY_SAMPLES = 10 };

static cm_figuring choose_group(cm_selection *selection, int64_t id) {
    cm_selection_load_group(selection, id);
    int64_t latest = selection->entries[id].last_seen;
    cm_selection_count(selection);
    cm_selection_sum(selection);
    return (cm_figuring){selection, cm_trend_span(selection, DETAIL_STEPS, latest),
                         .most_releases = selection->filter.is_for_page ? 0 : CM_LISTED_RELEASES};
}

static void add_crashes(cm_details *details, const cm_selection *selection) {
    cm_group *group = &details->family.group;
    group->samples = cm_shown_samples(selection, group->id, group->spiking_since,
                                      group->figures.latest_slot, FAMILY_SAMPLES);
    details->breakdown = cm_breakdown_of(selection, group->id);
}

cm_details cm_query_family_details(cm_selection *selection) {
    const cm_filter *filter = &selection->filter;
    cm_details details = {0};
    cm_family *family = &details.family;
    int64_t id = cm_lookup_family(selection->db, filter->project, filter->id, filter->kind);
    if (!id)
        return details;
    cm_figuring figuring = choose_group(selection, id);
    cm_family_start(family, &figuring, (uint32_t)id, filter->limit, filter->offset);
    cm_figuring_run(&figuring);
    cm_family_finish(family, selection);
    add_crashes(&details, selection);
    details.history =
        cm_history_read(selection->db, family->group.project, family->group.name, selection->arena);
    for (size_t i = 1; i < family->ids.count; i++)
        if (cm_db_run(selection->db,
                      "SELECT merge_into IS NOT NULL FROM triage WHERE project = ? AND family = ?",
                      CM_TEXT(family->group.project), CM_TEXT(family->ids.items[i])))
            CM_ROWS_PUSH(selection->arena, &details.merged, family->ids.items[i]);
    return details;
}

cm_details cm_query_group_details(cm_selection *selection) {
    const cm_filter *filter = &selection->filter;
    cm_details details = {0};
    int64_t id = cm_db_run(
        selection->db,
        "SELECT id FROM groups WHERE name = ?1 AND type = 'signature' AND +count"
        " AND (?2 = '' OR project = ?2) ORDER BY project = ?2 DESC, kind = ?3 DESC, count DESC",
        CM_TEXT(filter->id), CM_TEXT(filter->project),
        CM_TEXT(cm_str_or(filter->kind, cm_str_of("crash"))));
    if (!id)
        return details;
    cm_figuring figuring = choose_group(selection, id);
    cm_group_start(&details.family.group, &figuring, (uint32_t)id);
    cm_figuring_run(&figuring);
    cm_group_finish(&details.family.group, selection);
    add_crashes(&details, selection);
    return details;
}

cm_family cm_query_family(cm_db *db, int64_t id, cm_arena *arena) {
    cm_selection selection;
    cm_family family = {0};
    if (!cm_selection_init(&selection, db, &(cm_filter){0}, arena, &(cm_error){0}) ||
        (size_t)id >= selection.entry_count)
        return family;
    cm_figuring figuring = choose_group(&selection, id);
    figuring.span = (cm_trend){0};
    cm_family_start(&family, &figuring, (uint32_t)id, 1, 0);
    cm_figuring_run(&figuring);
    cm_family_finish(&family, &selection);
    return family;
}
