#include "groups/web/parts/parts.h"
#include "http/client.h"
#include "mask/text.h"
#include "store/sources.h"

enum { LINES_AROUND = 4, LONGEST_LINE = 400 };

static bool eat_folder(cm_str *file, cm_str folder) {
    bool is_below = folder.size && file->size > folder.size &&
                    cm_str_equal(cm_str_head(*file, folder.size), folder) &&
                    cm_is_one_of(file->data[folder.size], "/\\");
    if (is_below)
        *file = cm_str_skip(*file, folder.size + 1);
    return is_below;
}

// Empty for a file that is not the repository's.
static cm_str path_in_repository(cm_str file, cm_str root, cm_arena *arena) {
    root = cm_str_trim_end(root, "/\\");
    if (!eat_folder(&file, root)) // A path that a report gave has been masked.
        eat_folder(&file, cm_mask_text(root, arena));
    char *path = (char *)cm_arena_copy(arena, file).data;
    for (char *slash = path; (slash = strchr(slash, '\\'));)
        *slash = '/';
    file = cm_str_of(path);
    cm_str_eat(&file, "./");
    return cm_str_starts(file, "/") || cm_str_holds(file, ":") || cm_str_holds(file, "..")
               ? (cm_str){0}
               : file;
}

static cm_str link_of(const cm_page *page, const cm_location *place, cm_str release) {
    cm_str file = path_in_repository(place->file, page->project.source_root, page->arena);
    cm_str version = cm_str_holds(release, "@")
                         ? cm_str_skip(release, cm_str_find_last(release, "@") + 1)
                         : release;
    CM_SCOPED(cm_buf) url = {0};
    for (cm_str rest = page->project.source_url; file.size && rest.size;) {
        bool is_release = cm_str_eat(&rest, "{release}");
        if (is_release || cm_str_eat(&rest, "{version}")) {
            if (!release.size)
                return (cm_str){0};
            cm_url_add_escaped(&url, is_release ? release : version, false);
        } else if (cm_str_eat(&rest, "{file}")) {
            cm_url_add_escaped(&url, file, true);
        } else if (cm_str_eat(&rest, "{line}")) {
            cm_buf_add_decimal(&url, place->line);
        } else {
            cm_buf_add_char(&url, *rest.data);
            rest = cm_str_skip(rest, 1);
        }
    }
    return cm_arena_copy(page->arena, cm_buf_str(&url));
}

void cm_page_add_place(const cm_page *page, const cm_location *place, cm_str release) {
    cm_str link = link_of(page, place, release);
    cm_html(page->out, "<small>");
    if (link.size)
        cm_html(page->out, "<a rel=noreferrer href=\"", link, "\">");
    cm_html(page->out, "", place->file, "");
    if (place->line)
        cm_html(page->out, ":", place->line, "");
    cm_buf_add(page->out, link.size ? "</a></small>" : "</small>");
}

void cm_page_add_source(const cm_page *page, const cm_image *image, const cm_location *place,
                        bool is_open) {
    cm_store *store = page->config->store;
    if (!store || !image || !image->id.size || !place->line)
        return;
    cm_store_query query = {.id = image->id, .name = image->name};
    cm_store_find(store, &query, 1);
    CM_SCOPED(cm_file) file = {0};
    if (query.error.code != CM_OK ||
        !cm_store_load_source(store, &query.entry.info.debug_id, place->file, &file, &query.error))
        return;
    cm_html(page->out, "<details class=source", is_open ? " open" : "",
            "><summary>Source</summary><pre>");
    cm_str rest = file.bytes, line;
    for (uint32_t number = 1;
         number <= place->line + LINES_AROUND && cm_str_next_line(&rest, &line); number++)
        if (number + LINES_AROUND >= place->line)
            cm_html(page->out, "<span", number == place->line ? " class=here" : "",
                    " data-line=", number, ">", CM_LINES(cm_str_clip(line, LONGEST_LINE)),
                    "</span>");
    cm_html(page->out, "</pre></details>");
}
