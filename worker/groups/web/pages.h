// The pages. They have no scripts, and their links are relative, so they work under any prefix
// behind a proxy.
#pragma once

#include "groups/query/details.h"
#include "groups/query/helpers.h"
#include "groups/query/lookup.h"
#include "groups/query/queries.h"
#include "groups/query/releases.h"
#include "groups/web/config.h"
#include "groups/web/html.h"

typedef struct {
    cm_buf *out;
    cm_arena *arena;
    const cm_page_server_config *config;
    const char *path; // Such as "family". That of the list is empty.
    cm_visitor visitor;
    cm_filter filter; // The one that the rows were asked for with.
    cm_choices choices;
    cm_project project; // Where the page is about one.
} cm_page;

// Each of these appends a whole document.
void cm_page_group_list(const cm_page *page, const cm_group_list *list);
void cm_page_group(const cm_page *page, const cm_details *details);
void cm_page_family(const cm_page *page, const cm_details *details);
void cm_page_crash(const cm_page *page, const cm_crash_details *details, bool may_have_report);
void cm_page_release_list(const cm_page *page, const cm_release_list *list);
void cm_page_comparison(const cm_page *page, const cm_comparison *all);
void cm_page_failure_list(const cm_page *page, const cm_failure_list *list);
void cm_page_helpers(const cm_page *page, const cm_helpers *helpers);
void cm_page_project(const cm_page *page);
void cm_page_login(const cm_page *page);
void cm_page_fault(const cm_page *page, const char *title, const char *text);
