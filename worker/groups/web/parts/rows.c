// The rows of lists.
#include <inttypes.h>

#include "base/clock.h"
#include "groups/web/parts/parts.h"

void cm_page_add_marks(const cm_group *group, cm_buf *out) {
    if (group->spiking_since)
        cm_html(out, " <span class=\"mark spiking\">spiking since ", CM_AGO(group->spiking_since),
                "</span>");
    if (!cm_str_is(group->kind, "crash"))
        cm_html(out, " <span class=mark>", group->kind, "</span>");
    if (group->new_in.size)
        cm_html(out, " <span class=\"mark new\">new in ", group->new_in, "</span>");
    if (group->back_in.size)
        cm_html(out, " <span class=\"mark back\">back in ", group->back_in, "</span>");
    if (group->is_regrouped)
        cm_html(out, " <span class=mark title=\"Other rules grouped these crashes before\">"
                     "regrouped</span>");
}

void cm_page_add_status(const cm_triage *triage, cm_buf *out) {
    const char *status = cm_status_name(triage->status);
    bool names_release = triage->status == CM_STATUS_FIXED && triage->fixed_in.size;
    if (triage->status != CM_STATUS_OPEN)
        cm_html(out, " <span class=\"mark status ", status, "\">", status, "",
                names_release ? " in " : "", "", names_release ? triage->fixed_in : (cm_str){0},
                "</span>");
    if (triage->assignee.size)
        cm_html(out, " <span class=\"mark assignee\" title=Assignee>", triage->assignee, "</span>");
}

void cm_page_add_users(int64_t users, cm_buf *out) {
    if (users)
        cm_html(out, "", users, "");
    else
        cm_html(out, "<span class=unknown title=\"None of these crashes has a user. Reports must "
                     "name one, and workers need a --user-key.\">unknown</span>");
}

void cm_page_add_head(const char *title, const cm_trend *span, cm_buf *out) {
    cm_timestamp start = cm_clock_timestamp(span->start);
    cm_html(out, "<div class=\"row head\"><span>", title, "</span><span title=\"", start.text,
            "\">From ", cm_str_head(cm_str_of(start.text), strlen("2026-12-01")),
            "</span><span class=number>Crashes</span><span class=number>Users</span><span "
            "class=number>Last seen</span></div>");
}

void cm_page_add_figures(const cm_figures *figures, cm_buf *out) {
    cm_page_add_spark(&figures->trend, out);
    cm_html(out, "<span class=\"number count\">", figures->count,
            "</span><span class=\"number users\">");
    cm_page_add_users(figures->users, out);
    cm_html(out, "</span>", CM_AGO(figures->last_seen), "");
}

static cm_str project_unless_chosen(const cm_page *page, const cm_group *group) {
    return page->filter.project.size ? (cm_str){0} : group->project_title;
}

static void close_name(const cm_group *group, cm_buf *out) {
    cm_html(out, "</p>");
    if (group->match.size)
        cm_html(out, "<p class=match>Found in <mark>", group->match, "</mark></p>");
    cm_html(out, "</div>");
}

void cm_page_add_family_name(const cm_page *page, const cm_family *family) {
    const cm_group *group = &family->group;
    cm_html(page->out, "<div class=what><a class=name href=\"family",
            cm_page_link(page, group->project, group->name), "\">",
            cm_family_title(family, page->arena), "</a> <code class=place>",
            cm_family_place(family, page->arena), "</code>");
    cm_page_add_status(&family->triage, page->out);
    cm_page_add_marks(group, page->out);
    CM_SCOPED(cm_buf) variants = {0};
    if (family->variant_count > 1)
        cm_buf_printf(&variants, "%" PRId64 " variants", family->variant_count);
    const cm_str remarks[] = {project_unless_chosen(page, group), group->reason,
                              cm_buf_str(&variants), cm_family_message_line(family, page->arena)};
    cm_html(page->out, "<p>");
    cm_page_add_remarks(remarks, CM_COUNT(remarks), page->out);
    close_name(group, page->out);
}

// Crashes of several kinds may share a signature's id.
cm_filter cm_page_group_link(const cm_page *page, const cm_group *group) {
    cm_filter link = cm_page_link(page, group->project, group->name);
    link.kind = cm_str_is(group->kind, "crash") ? link.kind : group->kind;
    return link;
}

void cm_page_add_group_name(const cm_page *page, const cm_group *group) {
    const cm_names *names = cm_page_names_of(group);
    cm_html(page->out, "<div class=what><a class=name href=\"group",
            cm_page_group_link(page, group), "\">", cm_page_title_of(group), "</a>");
    cm_page_add_marks(group, page->out);
    cm_html(page->out, "<p>");
    cm_page_add_remarks((cm_str[]){project_unless_chosen(page, group), group->reason}, 2,
                        page->out);
    for (size_t i = 1; i < names->count; i++)
        cm_html(page->out, " ← <code>", names->items[i], "</code>");
    close_name(group, page->out);
}
