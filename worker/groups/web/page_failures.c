// The page of the crashes that have no family.
#include "base/text.h"
#include "groups/web/parts/parts.h"

static const struct {
    const char *text;
    bool adds_symbols, needs_rerun;
} remedies[CM_FAILURE_COUNT] = {
    [CM_FAILURE_MISSING_SYMBOLS] =
        {"An image has no symbols. In the folder of its build, add the debug files.", true, true},
    [CM_FAILURE_NO_SYMBOL_AT_ADDRESS] =
        {"The symbols do not cover a frame. Add the debug file in place of the stripped one.", true,
         true},
    [CM_FAILURE_BAD_SYMBOLS] = {"The stored symbols are damaged. Add the debug files again.", true,
                                true},
    [CM_FAILURE_SOURCE_UNAVAILABLE] = {"The store or a symbol server could not be reached.", false,
                                       true},
    [CM_FAILURE_NO_BUILD_ID] = {.text = "An image has no id, so no symbols can match it. Link the "
                                        "next build with -Wl,--build-id."},
    [CM_FAILURE_UNMAPPED_ADDRESS] = {.text = "A frame lies in no image. If your app makes code "
                                             "while it runs, add the rule noise-unmapped."},
    [CM_FAILURE_NO_FRAMES] = {.text =
                                  "The report holds no stack. Check how the client captures it."},
    [CM_FAILURE_ONLY_NOISE] =
        {.text = "The rules leave out every frame. A keep rule makes a function count."},
    [CM_FAILURE_TOO_FEW_FRAMES] = {.text = "The stack is shorter than the rules ask for."},
};

static cm_str as_word(const char *value, const char *placeholder, cm_arena *arena) {
    CM_SCOPED(cm_buf) word = {0};
    cm_text_add_shell_word(&word, cm_str_of(value ? value : placeholder));
    return cm_arena_copy(arena, cm_buf_str(&word));
}

static void add_reprocess_command(const cm_page *page, cm_str store) {
    const cm_advice *advice = &page->config->advice;
    cm_html(
        page->out,
        "<p>Unless <code>reprocess --watch</code> is running, move these crashes to their "
        "families. Run this with the workers' <code>--rules</code>, <code>--user-key</code> and "
        "<code>-X</code>.</p><pre>crashmill reprocess --brokers ",
        as_word(advice->brokers, "HOST:PORT", page->arena), " --store ", store, "");
    if (advice->topic_prefix)
        cm_html(page->out, " --topic-prefix ", as_word(advice->topic_prefix, "", page->arena), "");
    cm_html(page->out, "</pre>");
}

static void add_remedy(const cm_page *page, cm_str reason) {
    const cm_advice *advice = &page->config->advice;
    cm_failure failure = CM_FAILURE_COUNT - 1;
    while (failure && !cm_str_is(reason, cm_failure_name(failure)))
        failure--;
    if (!failure)
        return;
    cm_str store = as_word(advice->store, "STORE", page->arena);
    cm_html(page->out, "<div class=remedy><p>", remedies[failure].text, "</p>");
    if (remedies[failure].adds_symbols)
        cm_html(page->out, "<pre>",
                cm_str_starts(cm_str_of(advice->store), "http") ? "CRASHMILL_UPLOAD_TOKEN=TOKEN "
                                                                : "",
                "crashmill symbols add --store ", store, " .</pre>");
    if (remedies[failure].needs_rerun && advice->is_run)
        cm_html(page->out,
                "<p>These crashes move to their families as soon as the symbols are there.</p>");
    else if (remedies[failure].needs_rerun)
        add_reprocess_command(page, store);
    cm_html(page->out, "</div>");
}

// Ends a row that opens to show its samples.
static void close_row(const cm_page *page, const cm_group *group) {
    const cm_str remarks[] = {group->project_title,
                              group->samples.count
                                  ? group->samples.items[0].result.stated->failure_message
                                  : (cm_str){0}};
    cm_html(page->out, "<p>");
    cm_page_add_remarks(remarks, CM_COUNT(remarks), page->out);
    cm_html(page->out, "</p></div>");
    cm_page_add_figures(&group->figures, page->out);
    cm_html(page->out, "</summary>");
    cm_page_add_samples(page, group->project, group->samples, true);
    cm_html(page->out, "</details>");
}

static void add_unresolved(const cm_page *page, const cm_failure_list *list) {
    cm_buf *out = page->out;
    cm_html(out, "<section class=unresolved>");
    cm_page_add_head("Unresolved place", &list->overview.span, out);
    for (size_t i = 0; i < list->unresolved.count; i++) {
        const cm_family *each = &list->unresolved.items[i];
        cm_html(out, "<details class=family", page->filter.id.size ? " open" : "",
                "><summary class=row><div class=what><span class=name title=\"", each->group.name,
                "\">", cm_family_title(each, page->arena), "</span>");
        if (each->variants.count)
            cm_html(out, " <span class=mark>", each->variants.items[0].name, "</span>");
        cm_page_add_marks(&each->group, out);
        close_row(page, &each->group);
    }
    cm_html(out, "</section>");
    cm_page_add_paging(page, list->unresolved.count, list->has_more);
}

static void add_reasons(const cm_page *page, const cm_failure_list *list) {
    const cm_groups *reasons = &list->reasons;
    cm_names explained = {0}; // Each project has its own row for a reason.
    cm_html(page->out, "<section class=reasons>");
    cm_page_add_head("Reason", &list->overview.span, page->out);
    for (const cm_group *each = reasons->items; each < reasons->items + reasons->count; each++) {
        cm_html(page->out,
                "<details class=family><summary class=row><div class=what><span class=name>",
                each->name, "</span>");
        close_row(page, each);
        if (!cm_names_hold(&explained, each->name))
            add_remedy(page, each->name);
        CM_ROWS_PUSH(page->arena, &explained, each->name);
    }
    cm_html(page->out, "</section>");
}

static void add_images(const cm_failure_list *list, cm_buf *out) {
    cm_html(out,
            "<section><h2>Images without symbols<small>in the whole "
            "project</small></h2><table><tr><th>Image<th class=number"
            " title=\"Crashes that failed at a frame in this image\">Blocks<th class=share><th"
            " class=number title=\"Failed crashes that have a frame in this image\">Seen in</tr>");
    for (size_t i = 0; i < list->images.count; i++) {
        const cm_missing_image *image = &list->images.items[i];
        cm_html(out, "<tr><td><span class=name>", image->name, "</span> <span class=mark>",
                image->symbols, "</span><small>", image->project, "",
                image->project.size ? " · " : "", "<code>",
                cm_str_or(image->id, cm_str_of("no id")), "</code></small></td>");
        cm_html(out, "<td class=number>", image->blocks, "</td>");
        cm_page_add_bar((double)image->blocks / (double)CM_MAX(list->images.items[0].blocks, 1),
                        out);
        cm_html(out, "<td class=number>", image->count, "</td></tr>");
    }
    cm_html(out, "</table></section>");
}

void cm_page_failure_list(const cm_page *page, const cm_failure_list *list) {
    const cm_overview *all = &list->overview;
    cm_buf *out = page->out;
    cm_page_open(page, cm_str_of("Failures"));
    if (list->reasons.count)
        cm_html(out, "<div class=title><h1>", all->failures, " of ", all->failures + all->crashes,
                " crashes are not grouped</h1></div>");
    cm_page_add_filters(page, CM_MENU_PROJECT);
    if (list->unresolved.count)
        add_unresolved(page, list);
    else if (page->filter.id.size)
        cm_html(out, "<section><h2>No crash has the unresolved id ", page->filter.id,
                " now. Its crashes have moved to their families, or expired.</h2></section>");
    if (list->reasons.count)
        add_reasons(page, list);
    else
        cm_html(out, "<section class=empty><h1>No failures</h1><p>Crashes that cannot be grouped "
                     "appear here, with the symbols that they lack.</p></section>");
    if (list->images.count)
        add_images(list, out);
    cm_page_close(page);
}
