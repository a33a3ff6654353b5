// The native stack at the end of Unity's Player.log or Editor.log.
#include "report/text/listing.h"

#define MANAGED "Mono JIT Code"

enum { LONGEST_FUNCTION = 64 * 1024 };

// "0x00007FF96D740CB9 (tilekit) [C:\atlas.c:529] atlas_upload", or on Linux "#3 0x7f81 in draw".
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    bool is_linux = cm_row_take_number(&text, "#", "", row);
    bool has_own_width = cm_str_find(text, " ") == strlen("0x007f81c2a42520"); // No other tool's.
    if (!cm_row_take_address(&text, frame) || !cm_str_eat(&text, is_linux ? "in " : "(") ||
        (!is_linux && !cm_str_holds(text, ") ")))
        return CM_ROW_NONE;
    if (!is_linux && cm_str_starts(frame->image = cm_str_cut(&text, ") "), "(<"))
        frame->image.size = 0;
    if (cm_str_eat(&text, "["))
        cm_line_to_source(cm_str_cut(&text, "] "), &frame->name.file, &frame->name.line);
    if (cm_str_starts(text, "(wrapper "))
        cm_str_cut(&text, ") ");
    if (is_linux && cm_str_holds(text, " (") && !cm_str_holds(text, "::"))
        frame->image = cm_str_of(MANAGED);
    frame->name.function = cm_str_starts(text, "(") ? (cm_str){0} : text;
    return is_linux && !has_own_width ? CM_ROW_MAYBE : CM_ROW_SURE;
}

// Where a module has no symbols, Unity prints its nearest export, and no distance. One name at two
// far places shows that too.
static void drop_exports(cm_draft *draft, cm_string_map *stripped) {
    CM_SCOPED(cm_string_map) first_use = {0};
    cm_draft_frame *frames = draft->frames.items;
    for (size_t i = 0; i < draft->frames.count; i++) {
        uint32_t *first = cm_string_map_at(&first_use, frames[i].name.function);
        *first = *first ? *first : (uint32_t)i + 1;
        uint64_t distance = frames[i].address - frames[*first - 1].address + LONGEST_FUNCTION;
        if (frames[i].name.function.size && !frames[i].name.line &&
            distance > 2UL * LONGEST_FUNCTION)
            *cm_string_map_at(stripped, frames[i].image) = !cm_str_is(frames[i].image, MANAGED);
    }
    for (size_t i = 0; i < draft->frames.count; i++)
        if (!frames[i].name.line && cm_string_map_get(stripped, frames[i].image))
            frames[i].name = (cm_location){0};
}

static void read_unity(cm_listing *in) {
    CM_SCOPED(cm_string_map) stripped = {0};
    for (cm_str value; cm_listing_next(in) && !cm_str_holds(in->line, "END OF STACKTRACE");) {
        cm_str line = in->line;
        if (in->fit) {
            cm_listing_add_row(in);
        } else if (cm_str_starts(line, "ERROR: Sym")) {
            cm_listing_skip(in);
        } else if (cm_str_holds(line, "OUTPUTTING STACK TRACE")) {
            cm_listing_expect_row(in);
        } else if (cm_line_after(line, "signo:", &value)) {
            cm_listing_set_signal(in, value);
        } else if (cm_str_holds(line,
                                "SymType: '-exported-'")) { // "C:\a.dll:a.dll (7FF0), size: …"
            line = cm_str_cut(&line, "), size: ");
            line = cm_str_skip(line, cm_str_find_last(line, ":") + 1);
            *cm_string_map_at(&stripped, cm_str_head(line, cm_str_find_last(line, "."))) = true;
        }
    }
    drop_exports(&in->draft, &stripped);
}

const cm_text_format cm_text_unity = {
    .name = "Unity",
    .row_signs = CM_TEXTS("0x0"),
    .parse_row = parse_row,
    .openings = CM_TEXTS("Crash!!!", "OUTPUTTING STACK TRACE", "Caught fatal signal - "),
    .read = read_unity,
};
