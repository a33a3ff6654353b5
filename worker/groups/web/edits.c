#include "groups/query/lookup.h"
#include "groups/triage/changes.h"
#include "groups/web/parameters.h"
#include "groups/web/routes.h"

// A browser is sent on after a form, so that Back and Reload do not repeat the change.
static bool go_to(cm_visit *visit, const char *path) {
    CM_SCOPED(cm_buf) link = {0};
    cm_buf_printf(&link, "./%s", path);
    cm_filter_write(&visit->page.filter, &link);
    if (!visit->wants_json) {
        visit->request->status = MHD_HTTP_SEE_OTHER;
        cm_request_add_header(visit->request, "Location", cm_buf_str(&link));
    }
    return true;
}

bool cm_edit_family(cm_visit *visit, cm_error *err) {
    const cm_page *page = &visit->page;
    cm_change change = {page->filter.project, page->filter.id, .who = page->visitor.name};
    if (!cm_parameters_read_fields(visit->request, visit->wants_json, cm_field_names,
                                   CM_FIELD_COUNT, change.values, err))
        return false;
    CM_AUTO(cm_db) db = cm_db_create(page->config->db_path, CM_DB_CHANGE, err);
    return db && cm_change_family(db, &change, err) && go_to(visit, "family");
}

bool cm_edit_project(cm_visit *visit, cm_error *err) {
    cm_filter *filter = &visit->page.filter;
    cm_str values[CM_PROJECT_FIELD_COUNT] = {0};
    if (!cm_parameters_read_fields(visit->request, visit->wants_json,
                                   (const char *[]){"name", "source_url", "source_root"},
                                   CM_COUNT(values), values, err))
        return false;
    if (!filter->project.size)
        return cm_fail(err, CM_USAGE, "this needs a project");
    CM_AUTO(cm_db) db = cm_db_create(visit->page.config->db_path, CM_DB_CHANGE, err);
    if (!db)
        return false;
    filter->project = cm_lookup_project(db, filter->project, visit->page.arena);
    return cm_change_project(db, filter->project, values, err) && go_to(visit, "");
}

bool cm_edit_login(cm_visit *visit, cm_error *err) {
    enum { TOKEN, NAME, THEN, COUNT };
    static const char *const pages[] = {"family", "crash", "project"};
    cm_str values[COUNT] = {0};
    if (!cm_parameters_read_fields(visit->request, false, (const char *[]){"token", "name", "then"},
                                   COUNT, values, err))
        return false;
    cm_str token = cm_str_trim(values[TOKEN]);
    if (!cm_keys_hold(&visit->page.config->access->tokens, token)) {
        visit->request->status = MHD_HTTP_FORBIDDEN;
        return cm_fail(err, CM_USAGE, "that is not the write token");
    }
    cm_access_set_cookie(visit->request, token, cm_str_trim(values[NAME]));
    for (size_t i = 0; i < CM_COUNT(pages); i++)
        if (cm_str_is(values[THEN], pages[i]))
            return go_to(visit, pages[i]);
    return go_to(visit, "");
}

bool cm_edit_logout(cm_visit *visit, cm_error *err) {
    (void)err;
    cm_access_set_cookie(visit->request, (cm_str){0}, (cm_str){0});
    return go_to(visit, "");
}
