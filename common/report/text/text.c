#include "report/text/text.h"

#include "report/text/listing.h"
#include "report/text/prefix.h"
#include "report/text/signs.h"

// An id is a hash of the content. A last line with this sets a report apart from an equal one.
#define REPEAT_MARK "\ncrashmill: repeat "

enum { QUOTED_BYTES = 60, LONGEST_REPEAT_LINE = 48 };

bool cm_text_refuse(cm_str text, cm_error *err) {
    cm_str nearest = {0}, line;
    size_t place = 0;
    for (size_t number = 1, best = 0; cm_str_next_line(&text, &line); number++) {
        cm_signs signs = cm_signs_of(line);
        size_t rank = signs.rows                      ? 3
                      : signs.openings | signs.titles ? 2
                                                      : cm_str_trim(line).size > 0;
        if (rank > best) {
            best = rank;
            nearest = cm_str_trim(line);
            place = number;
        }
    }
    CM_SCOPED(cm_buf) names = {0};
    for (const cm_text_format *const *format = cm_text_formats; *format; format++)
        if ((*format)->name)
            cm_buf_printf(&names, ", %s", (*format)->name);
    return cm_fail(err, CM_UNSUPPORTED,
                   "not a crash report: cannot read line %zu, '%.*s'; expected a JSON object with "
                   "\"threads\", a dump, or a report of Sentry%s",
                   place, CM_STR_ARG(cm_str_clip(nearest, QUOTED_BYTES)), cm_buf_cstr(&names));
}

static bool read_found(cm_report_reader *reader, const cm_found_report *found, cm_arena *arena,
                       cm_crash *crash, cm_error *err) {
    cm_listing listing = {.draft = cm_draft_start(reader, arena, crash, CM_DIALECT_TOOL),
                          .format = found->format,
                          .prefix = found->prefix,
                          .rest = found->text};
    found->format->read(&listing);
    bool ok = listing.is_declined ? cm_text_refuse(found->text, err)
                                  : cm_draft_finish(&listing.draft, err);
    cm_draft_deinit(&listing.draft);
    return ok;
}

bool cm_text_read(cm_report_reader *reader, cm_str text, cm_arena *arena, cm_crash *crash,
                  cm_error *err) {
    size_t tail = text.size - CM_MIN(text.size, LONGEST_REPEAT_LINE);
    cm_str mark = cm_str_skip(text, tail + cm_str_find(cm_str_skip(text, tail), REPEAT_MARK));
    cm_found_reports found = cm_text_find_reports(cm_str_head(text, text.size - mark.size), arena);
    if (!found.count)
        return cm_text_refuse(text, err);
    crash->truncated = found.count > 1;
    bool ok = read_found(reader, found.items, arena, crash, err);
    if (mark.size)
        reader->content_hash.high ^= cm_hash_str(cm_str_trim(mark)).high;
    return ok;
}

static cm_hash content_hash_of(const cm_found_report *found) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_report_reader reader = {0};
    (void)read_found(&reader, found, &arena, &(cm_crash){0}, &(cm_error){0});
    cm_image_list_deinit(&reader.images);
    return reader.content_hash;
}

cm_found_reports cm_text_split(cm_str text, cm_arena *arena) {
    cm_found_reports found = cm_text_find_reports(text, arena);
    CM_SCOPED(cm_string_map) counts = {0};
    for (size_t i = 0; i < found.count && found.count > 1; i++) {
        cm_hash hash = content_hash_of(&found.items[i]);
        uint32_t repeats = (*cm_string_map_at(&counts, CM_BYTES_OF(hash)))++;
        if (!repeats)
            continue;
        CM_SCOPED(cm_buf) marked = {0};
        cm_buf_add_str(&marked, found.items[i].text);
        cm_buf_printf(&marked, REPEAT_MARK "%u\n", repeats);
        found.items[i].text = cm_arena_copy(arena, cm_buf_str(&marked));
    }
    return found;
}
