#include <libgen.h>

#include "groups/query/lookup.h"
#include "groups/web/api.h"
#include "groups/web/routes.h"
#include "http/client.h"
#include "queue/local/kept.h"
#include "queue/routing.h"

static bool answer_json(cm_visit *visit, json_t *value) {
    cm_json_append(visit->page.out, value);
    return true;
}

static bool fail_as_gone(const char *what, cm_error *err) {
    return cm_fail(err, CM_NOT_FOUND, "there is no such %s; its crashes may have moved or expired",
                   what);
}

// Only the list hides what is fixed or ignored, unless the filter asks for that.
static void take_every_status(cm_visit *visit) {
    visit->selection.filter.status = visit->page.filter.status;
}

static void set_project(cm_visit *visit, cm_str project) {
    visit->page.project =
        cm_lookup_project_settings(visit->selection.db, project, visit->page.arena);
}

bool cm_view_groups(cm_visit *visit, cm_error *err) {
    (void)err;
    cm_group_list list = cm_query_group_list(&visit->selection);
    if (visit->wants_json) {
        const cm_choices choices = cm_query_choices(&visit->selection);
        return answer_json(visit, cm_api_group_list(&list, &choices, &visit->page.filter));
    }
    cm_page_group_list(&visit->page, &list);
    return true;
}

bool cm_view_group(cm_visit *visit, cm_error *err) {
    cm_details details = cm_query_group_details(&visit->selection);
    if (!details.family.group.id)
        return fail_as_gone("group", err);
    if (visit->wants_json)
        return answer_json(visit, cm_api_group_details(&details));
    set_project(visit, details.family.group.project);
    cm_page_group(&visit->page, &details);
    return true;
}

bool cm_view_family(cm_visit *visit, cm_error *err) {
    cm_details details = cm_query_family_details(&visit->selection);
    if (!details.family.group.id)
        return fail_as_gone("family", err);
    if (visit->wants_json)
        return answer_json(visit, cm_api_family_details(&details, &visit->page.filter));
    set_project(visit, details.family.group.project);
    cm_page_family(&visit->page, &details);
    return true;
}

static bool find_crash(cm_visit *visit, cm_crash_details *crash, cm_error *err) {
    const cm_filter *filter = &visit->page.filter;
    *crash = cm_query_crash(visit->selection.db, filter->project, filter->id, visit->page.arena);
    return crash->place.key ||
           cm_fail(err, CM_NOT_FOUND,
                   "no crash has that id; it may be on its way, or have expired");
}

// `run` keeps its reports in the database's folder.
static const char *folder_of(const cm_visit *visit) {
    return dirname(
        (char *)cm_arena_copy(visit->page.arena, cm_str_of(visit->page.config->db_path)).data);
}

bool cm_view_crash(cm_visit *visit, cm_error *err) {
    cm_crash_details crash;
    if (!find_crash(visit, &crash, err))
        return false;
    if (visit->wants_json)
        return answer_json(visit, cm_api_crash(&crash));
    set_project(visit, crash.place.project);
    cm_page_crash(&visit->page, &crash, cm_kept_exists(folder_of(visit)));
    return true;
}

bool cm_view_report(cm_visit *visit, cm_error *err) {
    cm_crash_details crash;
    if (!find_crash(visit, &crash, err))
        return false;
    if (!cm_kept_exists(folder_of(visit)))
        return cm_fail(
            err, CM_NOT_FOUND,
            "the report is not kept here; only 'crashmill run' keeps reports beside the page");
    CM_SCOPED(cm_buf) key = {0};
    cm_add_crash_key(&(cm_origin){crash.place.id, .project = crash.place.project}, &key);
    cm_raw_report report;
    if (!cm_kept_find(folder_of(visit), cm_buf_str(&key), &report, visit->page.arena, err))
        return false;
    cm_buf_add_str(cm_request_succeed(visit->request, "application/octet-stream"), report.body);
    CM_SCOPED(cm_buf) header = {0};
    cm_buf_add(&header, "attachment; filename*=UTF-8''crash-");
    cm_url_add_escaped(&header, cm_str_clip(crash.place.id, 64), false);
    cm_buf_add(&header, cm_str_starts(report.body, "MDMP") ? ".dmp" : ".report");
    cm_request_add_header(visit->request, "Content-Disposition", cm_buf_str(&header));
    return true;
}

bool cm_view_releases(cm_visit *visit, cm_error *err) {
    cm_filter *filter = &visit->page.filter;
    take_every_status(visit);
    if (filter->against.size && !filter->release.size && visit->wants_json)
        return cm_fail(err, CM_USAGE, "against needs a release to compare");
    if (filter->release.size && !filter->against.size && !visit->wants_json)
        filter->against = visit->selection.filter.against =
            cm_query_release_before(&visit->selection);
    if (filter->release.size && filter->against.size) {
        cm_comparison comparison = cm_query_comparison(&visit->selection);
        if (visit->wants_json)
            return answer_json(visit, cm_api_comparison(&comparison));
        cm_page_comparison(&visit->page, &comparison);
        return true;
    }
    cm_release_list list = cm_query_release_list(&visit->selection);
    if (visit->wants_json)
        return answer_json(visit, cm_api_release_list(&list));
    cm_page_release_list(&visit->page, &list);
    return true;
}

bool cm_view_failures(cm_visit *visit, cm_error *err) {
    (void)err;
    take_every_status(visit);
    cm_failure_list list = cm_query_failure_list(&visit->selection);
    if (visit->wants_json) {
        const cm_choices choices = cm_query_choices(&visit->selection);
        return answer_json(visit, cm_api_failure_list(&list, &choices));
    }
    cm_page_failure_list(&visit->page, &list);
    return true;
}

bool cm_view_helpers(cm_visit *visit, cm_error *err) {
    (void)err;
    cm_helpers helpers =
        cm_query_helpers(visit->selection.db, visit->page.filter.project, visit->page.arena);
    if (visit->wants_json)
        return answer_json(visit, cm_api_helpers(&helpers));
    cm_page_helpers(&visit->page, &helpers);
    return true;
}

bool cm_view_project(cm_visit *visit, cm_error *err) {
    cm_str project = visit->page.filter.project;
    if (!project.size)
        return cm_fail(err, CM_USAGE, "this needs a project");
    set_project(visit, project);
    const cm_project *set = &visit->page.project;
    if (visit->wants_json)
        return answer_json(visit, json_pack("{so so so? so?}", "project", cm_json_string(project),
                                            "name", cm_json_string(set->title), "source_url",
                                            cm_json_string_if_any(set->source_url), "source_root",
                                            cm_json_string_if_any(set->source_root)));
    cm_page_project(&visit->page);
    return true;
}

bool cm_view_login(cm_visit *visit, cm_error *err) {
    (void)err;
    cm_page_login(&visit->page);
    return true;
}
