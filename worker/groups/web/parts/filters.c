// The form that sets a filter, and the names of what is set.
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

static bool add_choice(cm_tag choice, cm_str chosen, cm_buf *out) {
    bool is_chosen = cm_str_equal(choice.key, chosen);
    cm_html(out, "<option value=\"", choice.key, "\"", is_chosen ? " selected" : "", ">",
            choice.value, "</option>");
    return is_chosen;
}

static void add_hidden(const char *name, cm_str value, cm_buf *out) {
    if (value.size)
        cm_html(out, "<input type=hidden name=", name, " value=\"", value, "\">");
}

static void add_setting(const setting *each, cm_buf *out) {
    if (!each->has_menu || !each->choices.count) {
        add_hidden(each->name, *each->value, out);
        return;
    }
    cm_html(out, "<select name=", each->name, " aria-label=", each->name, ">");
    bool is_listed = add_choice((cm_tag){.value = cm_str_of(each->unset)}, *each->value, out);
    for (size_t i = 0; i < each->choices.count; i++)
        is_listed |= add_choice(each->choices.items[i], *each->value, out);
    if (!is_listed)
        add_choice((cm_tag){*each->value, *each->value}, *each->value, out);
    cm_html(out, "</select>");
}

static void add_tag_field(const cm_page *page) {
    const cm_tags *tags = &page->choices.tags;
    for (size_t i = 0; i < page->filter.tag_count; i++)
        add_hidden("tag", page->filter.tags[i], page->out);
    cm_html(
        page->out,
        "<input name=tag list=tags aria-label=tag placeholder=\"tag:value\"><datalist id=tags>");
    for (size_t i = 0; i < tags->count; i++)
        cm_html(page->out, "<option value=\"", tags->items[i].key, ":", tags->items[i].value,
                "\">");
    cm_html(page->out, "</datalist>");
}

static void add_chip(const cm_page *page, const char *name, cm_str label,
                     const cm_filter *without) {
    cm_html(page->out, "<a class=chip title=\"Remove this filter\" href=\"./", page->path, "",
            *without, "\">", name, " <b>", label, "</b></a>");
}

// The settings point into `other`, which starts and ends as the page's filter.
static void add_chips(const cm_page *page, const setting *settings, size_t count,
                      cm_filter *other) {
    cm_html(page->out, "<div class=chips>");
    for (const setting *each = settings; each < settings + count; each++) {
        cm_str value = *each->value, label = label_of(each);
        *each->value = (cm_str){0};
        if (value.size && each->is_named)
            add_chip(page, each->name, label, other);
        *each->value = value;
    }
    for (size_t i = 0; i < other->tag_count; i++) {
        other->tags[i] = (cm_str){0};
        add_chip(page, "tag", page->filter.tags[i], other);
        other->tags[i] = page->filter.tags[i];
    }
    cm_html(page->out, "</div>");
}

void cm_page_add_filters(const cm_page *page, unsigned menus) {
    cm_filter set = page->filter;
    set.offset = 0;
    cm_tags releases = {0};
    for (size_t i = 0; i < page->choices.releases.count; i++)
        CM_ROWS_PUSH(page->arena, &releases,
                     (cm_tag){page->choices.releases.items[i], page->choices.releases.items[i]});
    bool is_list = menus & CM_MENU_SEARCH, has_projects = menus & CM_MENU_PROJECT,
         has_kinds = menus & CM_MENU_KIND;
    const setting settings[] = {
        {"project", "All projects", &set.project, page->choices.projects, has_projects,
         has_projects},
        {"release", "All releases", &set.release, releases, true, true},
        {"against", "Against the one before", &set.against, releases, menus & CM_MENU_AGAINST,
         false},
        {"since", "All time", &set.since, ALL_OF(times), true, true},
        {"status", "Open or regressed", &set.status, ALL_OF(statuses), is_list, has_kinds},
        {"kind", "Crashes", &set.kind, ALL_OF(kinds), has_kinds, has_kinds},
        {"sort", "Most crashes", &set.sort, ALL_OF(sorts), is_list, false},
        {"fold", "Families", &set.fold, ALL_OF(folds), is_list, false},
        {"mark", .value = &set.mark, .is_named = true},
        {"family", .value = &set.family, .is_named = true},
        {"id", .value = &set.id, .is_named = has_projects},
    };
    // Without autocomplete, Back shows the menus that belong to the figures.
    cm_html(page->out, "<div><form class=filters autocomplete=off action=\"./", page->path, "\">");
    if (is_list)
        cm_html(page->out, "<input type=search name=q value=\"", set.words,
                "\" aria-label=search placeholder=\"Paste a function, file, library, message or "
                "crash id\">");
    for (size_t i = 0; i < CM_COUNT(settings); i++)
        add_setting(&settings[i], page->out);
    if (set.trend_hours)
        cm_html(page->out, "<input type=hidden name=hours value=", (int)set.trend_hours, ">");
    add_tag_field(page);
    cm_html(page->out, "<button>Apply</button></form>");
    add_chips(page, settings, CM_COUNT(settings), &set);
    cm_html(page->out, "</div>");
}
