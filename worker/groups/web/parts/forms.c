// The forms that change something.
#include "groups/web/parts/parts.h"

static void add_login_form(const cm_page *page) {
    cm_html(page->out, "<form class=fields method=post action=\"login", page->filter,
            "\"><input type=hidden name=then value=\"", page->path,
            "\"><label>Your name, for the history<input name=name autocomplete=username></label>"
            "<label>Write token<input type=password name=token required "
            "autocomplete=current-password></label><button>Log in</button></form>");
}

bool cm_page_require_writer(const cm_page *page, const char *purpose) {
    if (page->visitor.may_write)
        return true;
    if (page->config->access->tokens.count) {
        cm_html(page->out, "<details class=login",
                cm_str_starts(cm_str_of(page->path), "log") ? " open" : "", "><summary>Log in to ",
                purpose, "</summary>");
        add_login_form(page);
        cm_html(page->out, "</details>");
    } else if (page->config->access->user_header) {
        cm_html(page->out, "<p class=unknown>To ", purpose, ", come through your login proxy.</p>");
    } else {
        cm_html(
            page->out, "<p class=unknown>To ", purpose,
            ", start this page with <code>--write-token</code> or <code>--user-header</code>.</p>");
    }
    return false;
}

void cm_page_login(const cm_page *page) {
    cm_page_open(page, cm_str_of("Log in"));
    cm_html(page->out, "<section class=narrow>");
    if (cm_page_require_writer(page, "make changes"))
        cm_html(page->out, "<p>You are logged in.</p>");
    cm_html(page->out, "</section>");
    cm_page_close(page);
}

void cm_page_project(const cm_page *page) {
    const cm_project *set = &page->project;
    cm_page_open(page, set->title);
    cm_html(page->out, "<section class=narrow><h1>", set->title,
            "</h1><p>Its crashes arrive as the project <code>", page->filter.project,
            "</code>.</p>");
    if (cm_page_require_writer(page, "change its settings"))
        cm_html(page->out,
                "<form class=fields method=post><label>Name in pages and alerts<input name=name "
                "value=\"",
                set->title,
                "\"></label><label>Where a frame links to<input name=source_url value=\"",
                set->source_url,
                "\" "
                "placeholder=\"https://git.example/app/blob/{version}/{file}#L{line}\"></"
                "label><label>The repository's folder on the build machine<input name=source_root "
                "value=\"",
                set->source_root, "\"></label><button>Save</button></form>");
    cm_html(page->out, "</section>");
    cm_page_close(page);
}

static void open_form(const cm_page *page, const cm_family *family, cm_str id, const char *style) {
    cm_html(page->out, "<form class=\"", style, "\" method=post autocomplete=off action=\"family",
            cm_page_link(page, family->group.project, id), "\">");
}

static void add_status_button(const cm_page *page, const cm_family *family, const char *status,
                              const char *label) {
    open_form(page, family, family->group.name, "");
    cm_html(page->out, "<button class=plain name=status value=", status, ">", label,
            "</button></form>");
}

static void add_status_forms(const cm_page *page, const cm_family *family) {
    cm_status status = family->triage.status;
    cm_html(page->out, "<div class=actions>");
    open_form(page, family, family->group.name, "fix");
    cm_html(page->out,
            "<input name=fixed_in aria-label=\"The release that has the fix\" "
            "placeholder=\"Release with the fix\" value=\"",
            status == CM_STATUS_FIXED ? family->triage.fixed_in : (cm_str){0},
            "\"><button name=status value=fixed>Mark fixed</button></form>");
    if (status != CM_STATUS_IGNORED)
        add_status_button(page, family, "ignored", "Ignore");
    if (status != CM_STATUS_OPEN)
        add_status_button(page, family, "open", "Reopen");
    cm_html(page->out, "</div>");
}

static void add_text_form(const cm_page *page, const cm_family *family) {
    const cm_triage *triage = &family->triage;
    cm_html(page->out, "<details class=edit><summary>Assignee, link and note</summary>");
    open_form(page, family, family->group.name, "fields");
    cm_html(page->out, "<label>Assignee<input name=assignee value=\"", triage->assignee,
            "\"></label><label>Link<input type=url name=link value=\"", triage->link,
            "\"></label><label>Note<textarea name=note rows=3>", CM_LINES(triage->note),
            "</textarea></label><button>Save</button></form></details>");
}

static void add_merge_forms(const cm_page *page, const cm_details *details) {
    const cm_family *family = &details->family;
    cm_html(page->out, "<details class=merge><summary>Merge</summary>");
    open_form(page, family, family->group.name, "fields");
    cm_html(page->out, "<label>The id of the family to merge this one into<input name=merge_into "
                       "required></label><button>Merge</button></form></details>");
    for (size_t i = 0; i < details->merged.count; i++) {
        open_form(page, family, details->merged.items[i], "unmerge");
        cm_html(page->out, "<span><code>", details->merged.items[i],
                "</code> was merged in.</span><button class=plain name=merge_into "
                "value=\"\">Undo</button></form>");
    }
}

void cm_page_add_triage(const cm_page *page, const cm_details *details) {
    const cm_triage *triage = &details->family.triage;
    cm_html(page->out, "<section class=triage><h2>Triage<small>", cm_status_name(triage->status),
            "</small></h2><div class=inside>");
    if (triage->note.size)
        cm_html(page->out, "<p class=note>", CM_LINES(triage->note), "</p>");
    if (triage->link.size) // Only an http or https URL is ever stored.
        cm_html(page->out, "<a class=link rel=noreferrer href=\"", triage->link, "\">",
                triage->link, "</a>");
    if (cm_page_require_writer(page, "change this")) {
        add_status_forms(page, &details->family);
        add_text_form(page, &details->family);
        add_merge_forms(page, details);
    }
    cm_html(page->out, "</div></section>");
}

static const char *words_for(cm_str field) {
    static const char *const words[][2] = {{"status", "Status"},
                                           {"fixed_in", "Fixed in"},
                                           {"link", "Link"},
                                           {"note", "Note"},
                                           {"assignee", "Assignee"},
                                           {"merge_into", "Merged into"},
                                           {"merged", "Took in"},
                                           {"unmerged", "Gave back"},
                                           {"taken_over", "Triage taken over from"},
                                           {"regressed", "Crashed again in"}};
    for (size_t i = 0; i < CM_COUNT(words); i++)
        if (cm_str_is(field, words[i][0]))
            return words[i][1];
    return field.data;
}

void cm_page_add_history(const cm_history *history, cm_buf *out) {
    if (!history->count)
        return;
    cm_html(out, "<section class=history><h2>History</h2><table>");
    for (const cm_history_entry *each = history->items; each < history->items + history->count;
         each++)
        cm_html(out, "<tr><td>", words_for(each->field), ": <b>",
                CM_LINES(cm_str_or(each->value, cm_str_of("none"))), "</b><small>", each->who,
                "</small></td><td class=number>", CM_AGO(each->time), "</td></tr>");
    cm_html(out, "</table></section>");
}
