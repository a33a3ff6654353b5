// The pages of `groups serve`. page_server.c takes a request, runs its query from db/queries.h, and
// gives the rows either to a page here or to api.h. The pages have no scripts, and their links are
// relative, so they work under any prefix behind a proxy.
#pragma once

#include "groups/db/helpers.h"
#include "groups/web/html.h"

/** Each appends a whole document. `filter` is the one that the rows were asked for with. */
void cm_page_group_list(const cm_group_list *list, const cm_filter *filter, const char *first_steps,
                        cm_buf *out);
void cm_page_group_details(const cm_group_details *details, const cm_filter *filter, cm_buf *out);
void cm_page_family_details(const cm_family_details *details, const cm_filter *filter, cm_buf *out);
void cm_page_helpers(const cm_helpers *helpers, const cm_filter *filter, cm_buf *out);
void cm_page_failure_list(const cm_failure_list *list, const cm_filter *filter, cm_buf *out);
void cm_page_fault(const char *title, const char *text, cm_buf *out);

// The rest is what the pages share. A `path` is "", "group", "family", "failures" or "helpers".

void cm_page_open(cm_str title, const char *path, const cm_filter *filter, cm_buf *out);
void cm_page_close(cm_buf *out);
/** A menu of the `choices`, after one for `all`. It is left out if there is nothing to choose. */
void cm_page_add_menu(const char *name, const char *all, const cm_names *choices, cm_str chosen,
                      cm_buf *out);
void cm_page_add_marks(const cm_group *group, cm_buf *out);
/** Links to the same page with other spans of its trends. */
void cm_page_add_spans(const char *path, const cm_filter *filter, cm_buf *out);
/** A count of users, or "unknown" for 0. */
void cm_page_add_users(int64_t users, cm_buf *out);
/** The columns that end a row of a list: trend, crashes, users and last time. */
void cm_page_add_figures(const cm_figures *figures, cm_buf *out);
/** A signature's row in a list, with a link to its page. */
void cm_page_add_group(const cm_group *group, const cm_filter *filter, cm_buf *out);
/** A list's first row, which names its columns. */
void cm_page_add_head(const char *title, const char *path, const cm_filter *filter, cm_buf *out);
/** Links to the rows before and after those that the filter asks for. */
void cm_page_add_paging(const char *path, const cm_filter *filter, bool has_more, cm_buf *out);
/** A sample that opens to show its stack. */
void cm_page_add_sample(const cm_sample *sample, bool is_open, cm_buf *out);
/** The cells of a count, and of a bar for its share of a larger one. */
void cm_page_add_share(int64_t count, int64_t of, cm_buf *out);
/** A large trend, with axes. */
void cm_page_add_chart(const cm_trend *trend, cm_buf *out);

static inline cm_str cm_page_title_of(const cm_group *group) {
    return group->signature.count ? group->signature.items[0] : group->name;
}
