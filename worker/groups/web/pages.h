// The pages. Their links are relative, so they work under any prefix behind a proxy.
#pragma once

#include "groups/db/queries.h"
#include "groups/web/html.h"

enum { CM_PAGE_ROWS = 50, CM_PAGE_TREND_HOURS = 7 * 24 };

/** Each appends a whole document, from what the cm_query of the same name gave. */
typedef void cm_page(const cm_json_node *data, const cm_filter *filter, cm_buf *out);
cm_page cm_page_groups, cm_page_group, cm_page_failures;
void cm_page_fault(const char *title, const char *text, cm_buf *out);

/** What the pages share. `path` is "", "group" or "failures". */
void cm_page_open(cm_str title, const char *path, const cm_filter *filter, cm_buf *out);
void cm_page_close(cm_buf *out);
/** Appends a query string that asks for `filter`. */
void cm_page_add_query(const cm_filter *filter, cm_buf *out);
/** A menu of the texts in `choices`, after one for all. */
void cm_page_add_menu(const char *name, const char *all, const cm_json_node *choices, cm_str chosen,
                      cm_buf *out);
void cm_page_add_marks(const cm_json_node *group, cm_buf *out);
/** Links to the same page with other spans of its trends. */
void cm_page_add_spans(const char *path, const cm_filter *filter, cm_buf *out);
