// What the pages are made of.
#pragma once

#include "groups/web/pages.h"

// frame.c
void cm_page_open(const cm_page *page, cm_str title);
void cm_page_close(const cm_page *page);
/** The part of the page's filter that every link keeps. */
cm_filter cm_page_kept_filter(const cm_page *page);
/** The same, for a link to one group or crash. */
cm_filter cm_page_link(const cm_page *page, cm_str project, cm_str id);
/** The texts that are not empty, with dots between them. */
void cm_page_add_remarks(const cm_str *remarks, size_t count, cm_buf *out);
/** Links to the rows before and after the `shown` ones. */
void cm_page_add_paging(const cm_page *page, size_t shown, bool has_more);

// filters.c
enum { CM_MENU_SEARCH = 1, CM_MENU_PROJECT = 2, CM_MENU_AGAINST = 4 };
/** The release, the time, tags and these other menus. The kind comes with the project. */
void cm_page_add_filters(const cm_page *page, unsigned menus);

// rows.c
void cm_page_add_marks(const cm_group *group, cm_buf *out);
void cm_page_add_status(const cm_triage *triage, cm_buf *out);
/** A count of users, or "unknown" for 0. */
void cm_page_add_users(int64_t users, cm_buf *out);
/** A list's first row, which names its columns. */
void cm_page_add_head(const char *title, const cm_trend *span, cm_buf *out);
/** The columns that end a row of a list: trend, crashes, users and last time. */
void cm_page_add_figures(const cm_figures *figures, cm_buf *out);
/** Each is the first column of a row, with a link to its page. */
void cm_page_add_family_name(const cm_page *page, const cm_family *family);
void cm_page_add_group_name(const cm_page *page, const cm_group *group);
cm_filter cm_page_group_link(const cm_page *page, const cm_group *group);

/** A signature's names, as they are written where that is known. */
static inline const cm_names *cm_page_names_of(const cm_group *group) {
    return group->written.count ? &group->written : &group->signature;
}

static inline cm_str cm_page_title_of(const cm_group *group) {
    return group->signature.count ? cm_page_names_of(group)->items[0] : group->name;
}

// charts.c
void cm_page_add_spark(const cm_trend *trend, cm_buf *out);
/** A large trend, with axes. */
void cm_page_add_chart(const cm_trend *trend, cm_buf *out);
/** A table's cell with a bar. */
void cm_page_add_bar(double fraction, cm_buf *out);

// stacks.c
/** One thread, with the app's own calls marked and the system's folded. An open one shows source.
 */
void cm_page_add_stack(const cm_page *page, const cm_result *result, size_t thread, bool is_open);
void cm_page_add_messages(const cm_result *result, cm_buf *out);
/** Samples that open to show their stacks. */
void cm_page_add_samples(const cm_page *page, cm_str project, cm_samples samples, bool opens_first);

// source.c
/** A call's file and line, which link to the repository if the project says where that is. */
void cm_page_add_place(const cm_page *page, const cm_location *place, cm_str release);
/** The lines around a call, if the store has its file. */
void cm_page_add_source(const cm_page *page, const cm_image *image, const cm_location *place,
                        bool is_open);

// breadcrumbs.c
void cm_page_add_breadcrumbs(const cm_page *page, const cm_crash *crash);

// callers.c
void cm_page_add_callers(const cm_page *page, const cm_family *family);

// shares.c
void cm_page_add_breakdown(const cm_page *page, const cm_breakdown *breakdown);

// forms.c
/** If the visitor may not write, it adds how they can, and returns false. */
bool cm_page_require_writer(const cm_page *page, const char *purpose);
void cm_page_add_triage(const cm_page *page, const cm_details *details);
void cm_page_add_history(const cm_history *history, cm_buf *out);
