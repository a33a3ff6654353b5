// The controls of a filter. The menus are lists of links, because after Back a browser shows what
// was last chosen in a <select>, above the figures of the choice before.
#include "groups/web/parts/parts.h"

#define CHOICE(value, label) {CM_LITERAL(value), CM_LITERAL(label)}

static const cm_tag times[] = {CHOICE("1h", "Last hour"), CHOICE("24h", "Last 24 hours"),
                               CHOICE("7d", "Last 7 days"), CHOICE("30d", "Last 30 days")};
static const cm_tag statuses[] = {CHOICE("open", "Open"), CHOICE("regressed", "Regressed"),
                                  CHOICE("fixed", "Fixed"), CHOICE("ignored", "Ignored"),
                                  CHOICE("all", "Any status")};
static const cm_tag kinds[] = {CHOICE("hang", "Hangs"), CHOICE("handled", "Handled errors"),
                               CHOICE("warning", "Warnings"), CHOICE("all", "All kinds")};
static const cm_tag sorts[] = {CHOICE("users", "Most users"), CHOICE("last_seen", "Last seen"),
                               CHOICE("first_seen", "Newest")};
static const cm_tag folds[] = {CHOICE("none", "Signatures")};

#define ALL_OF(choices) ((cm_tags){(cm_tag *)(choices), CM_COUNT(choices), 0})

typedef struct {
    const char *name, *unset; // The parameter, and the label of its default.
    cm_str *value;            // In the filter.
    cm_tags choices;          // Each is a value and its label.
    bool has_menu, is_named;
} setting;

static cm_str label_of(const setting *each) {
    for (size_t i = 0; i < each->choices.count; i++)
        if (cm_str_equal(each->choices.items[i].key, *each->value))
            return each->choices.items[i].value;
    return *each->value;
}

// In these, the setting points into `link`, which starts and ends as the page's filter.
static void add_choice(const cm_page *page, const setting *each, cm_tag choice,
                       const cm_filter *link) {
    cm_str chosen = *each->value;
    *each->value = choice.key;
    cm_html(page->out, "<a href=\"./", page->path, "", *link, "\"",
            cm_str_equal(choice.key, chosen) ? " aria-current=true" : "", ">", choice.value,
            "</a>");
    *each->value = chosen;
}

static void add_menu(const cm_page *page, const setting *each, const cm_filter *link) {
    bool is_set = each->value->size;
    cm_html(page->out, "<details name=menus class=\"menu", is_set ? " set" : "",
            "\" id=", each->name, "><summary title=", each->name, ">",
            is_set ? label_of(each) : cm_str_of(each->unset), "</summary><div>");
    add_choice(page, each, (cm_tag){.value = cm_str_of(each->unset)}, link);
    for (size_t i = 0; i < each->choices.count; i++)
        add_choice(page, each, each->choices.items[i], link);
    cm_html(page->out, "</div></details>");
}

static void add_chip(const cm_page *page, const char *name, cm_str *value, const cm_filter *link) {
    cm_str chosen = *value;
    *value = (cm_str){0};
    cm_html(page->out, "<a class=chip title=\"Remove this filter\" href=\"./", page->path, "",
            *link, "\">", name, " <b>", chosen, "</b></a>");
    *value = chosen;
}

static void add_hidden(const char *name, cm_str value, cm_buf *out) {
    if (value.size)
        cm_html(out, "<input type=hidden name=", name, " value=\"", value, "\">");
}

static void add_form(const cm_page *page, const setting *settings, size_t count, bool has_search) {
    const cm_filter *filter = &page->filter;
    const cm_tags *tags = &page->choices.tags;
    cm_buf *out = page->out;
    cm_html(out, "<form autocomplete=off action=\"./", page->path, "\">");
    if (has_search)
        cm_html(out, "<input type=search name=q value=\"", filter->words,
                "\" aria-label=search placeholder=\"Paste a function, file, library, message or "
                "crash id\">");
    for (size_t i = 0; i < count; i++)
        add_hidden(settings[i].name, *settings[i].value, out);
    for (size_t i = 0; i < filter->tag_count; i++)
        add_hidden("tag", filter->tags[i], out);
    if (filter->trend_hours)
        cm_html(out, "<input type=hidden name=hours value=", (int)filter->trend_hours, ">");
    cm_html(
        out,
        "<input name=tag list=tags aria-label=tag placeholder=\"tag:value\"><datalist id=tags>");
    for (size_t i = 0; i < tags->count; i++)
        cm_html(out, "<option value=\"", tags->items[i].key, ":", tags->items[i].value, "\">");
    cm_html(out, "</datalist><button>", has_search ? "Search" : "Filter", "</button></form>");
}

void cm_page_add_filters(const cm_page *page, unsigned menus) {
    cm_filter link = page->filter;
    link.offset = 0;
    cm_tags releases = {0};
    for (size_t i = 0; i < page->choices.releases.count; i++)
        CM_ROWS_PUSH(page->arena, &releases,
                     (cm_tag){page->choices.releases.items[i], page->choices.releases.items[i]});
    bool is_list = menus & CM_MENU_SEARCH, is_wide = menus & CM_MENU_PROJECT;
    const setting settings[] = {
        {"project", "All projects", &link.project, page->choices.projects, is_wide, is_wide},
        {"release", "All releases", &link.release, releases, true, true},
        {"against", "The one before", &link.against, releases, menus & CM_MENU_AGAINST, false},
        {"since", "All time", &link.since, ALL_OF(times), true, true},
        {"status", "Open or regressed", &link.status, ALL_OF(statuses), is_list, is_wide},
        {"kind", "Crashes", &link.kind, ALL_OF(kinds), is_wide, is_wide},
        {"sort", "Most crashes", &link.sort, ALL_OF(sorts), is_list, false},
        {"fold", "Families", &link.fold, ALL_OF(folds), is_list, false},
        {"mark", .value = &link.mark, .is_named = true},
        {"family", .value = &link.family, .is_named = true},
        {"id", .value = &link.id, .is_named = is_wide},
    };
    cm_html(page->out, "<div class=filters>");
    if (is_list)
        add_form(page, settings, CM_COUNT(settings), true);
    for (const setting *each = settings; each < settings + CM_COUNT(settings); each++) {
        // What one release is compared with does not suit another.
        bool is_elsewhere = each->value == &link.project || each->value == &link.release;
        link.against = is_elsewhere ? (cm_str){0} : page->filter.against;
        if (each->has_menu && each->choices.count)
            add_menu(page, each, &link);
        else if (each->is_named && each->value->size)
            add_chip(page, each->name, each->value, &link);
    }
    for (size_t i = 0; i < link.tag_count; i++)
        add_chip(page, "tag", &link.tags[i], &link);
    if (link.words.size)
        add_chip(page, "search", &link.words, &link);
    if (!is_list)
        add_form(page, settings, CM_COUNT(settings), false);
    cm_html(page->out, "</div>");
}
