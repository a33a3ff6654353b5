// Rust's panics, with or without a backtrace, and the backtraces of its error types.
#include "report/text/listing.h"

#define PANICKED " panicked at "
#define OVERFLOWED " has overflowed its stack"

// "3: shop::total", or "3: 0x55d0 - shop::total::h9bcbc6ec51ef0ec8". Without a path, it could be
// any numbered list.
static cm_row_fit parse_row(cm_str text, cm_row *row) {
    cm_draft_frame *frame = &row->frame;
    if (!cm_row_take_number(&text, "", ":", row))
        return CM_ROW_NONE;
    if (cm_row_take_address(&text, frame) && !cm_str_eat(&text, "- "))
        return CM_ROW_NONE;
    frame->name.function = cm_str_is(text, "<unknown>") ? (cm_str){0} : text;
    frame->is_return = true;
    bool is_one_name = cm_str_find(text, "<") <= cm_str_find(text, " ");
    row->has_number = is_one_name;
    return is_one_name && cm_str_holds(text, "::") ? CM_ROW_SURE : CM_ROW_NONE;
}

// A full backtrace has "std[e28293b1aa0f68bd]::rt" and "shop::main::h086b0cfd890a8ea9".
static cm_str without_hashes(cm_str name, cm_arena *arena) {
    enum { HASH_DIGITS = 16, SHORTEST_HASH = 10 };
    CM_SCOPED(cm_buf) plain = {0};
    size_t last = cm_str_find_last(name, "::h");
    uint64_t hash;
    if (name.size == last + 3 + HASH_DIGITS && cm_str_to_hex(cm_str_skip(name, last + 3), &hash))
        name.size = last;
    while (name.size) {
        cm_buf_add_str(&plain, cm_str_head(name, cm_str_find(name, "[")));
        cm_str rest = name = cm_str_skip(name, cm_str_find(name, "["));
        bool is_hash = cm_str_eat(&rest, "[") && cm_line_take_hex(&rest, &hash) &&
                       cm_str_eat(&rest, "]") && name.size - rest.size >= SHORTEST_HASH;
        cm_buf_add_str(&plain, cm_str_head(name, !is_hash));
        name = is_hash ? rest : cm_str_skip(name, 1);
    }
    return cm_arena_copy(arena, cm_buf_str(&plain));
}

// "thread 'main' (8714) panicked at src/main.rs:5:55:". Until 1.73, the message stood before the
// place, in quotes. Returns the place.
static cm_str read_title(cm_listing *in) {
    cm_str name = {0}, place = {0};
    cm_line_after(in->line, "thread '", &name);
    cm_listing_add_thread(in, (cm_str){0}, cm_str_cut(&name, "' "));
    in->draft.distinguishing_text = name;
    in->draft.overflowed_stack = !cm_line_after(in->line, PANICKED, &place);
    in->draft.crash->reason = cm_str_of(in->draft.overflowed_stack ? "SIGABRT" : "panic");
    if (cm_str_eat(&place, "'")) {
        size_t end = cm_str_find_last(place, "', ");
        cm_draft_add_message(&in->draft, cm_str_head(place, end));
        place = cm_str_skip(place, end + strlen("', "));
    }
    return cm_str_trim_end(place, ":");
}

static bool is_title(cm_str line) { return cm_str_holds_any(line, CM_TEXTS(PANICKED, OVERFLOWED)); }

static void read_rust(cm_listing *in) {
    enum { MOST_LINES_OF_MESSAGE = 32 };
    cm_draft *draft = &in->draft;
    cm_str place = {0};
    for (size_t lines_left = 0; cm_listing_next(in);) {
        cm_draft_frame *last = cm_draft_last_frame(draft);
        cm_str rest = in->line;
        if (is_title(rest)) {
            if (draft->threads.count)
                break;
            place = read_title(in);
            lines_left = MOST_LINES_OF_MESSAGE;
        } else if (cm_str_is_nocase(rest, "stack backtrace:")) {
            lines_left = 0;
            cm_listing_expect_row(in);
        } else if (in->fit || (in->row.has_number && in->is_in_stack)) {
            in->row.frame.name.function = without_hashes(in->row.frame.name.function, draft->arena);
            cm_listing_add_row(in);
        } else if (last && in->unread_lines == 1 && cm_str_eat(&rest, "at ")) {
            cm_line_to_source(rest, &last->name.file, &last->name.line);
            cm_listing_skip(in);
        } else if (cm_str_starts(rest, "note: ")) { // The last line, so the stack is whole.
            draft->crash->dialect = CM_DIALECT_TRACER;
            lines_left = 0;
        } else if (lines_left) {
            lines_left--;
            cm_draft_add_message(draft, rest);
        }
    }
    if (!draft->frames.count) // It is all that tells such panics apart.
        cm_draft_add_message(draft, place);
}

static bool is_heading(cm_str line) { return !is_title(line) || cm_str_holds(line, "thread '"); }

const cm_text_format cm_text_rust = {
    .name = "Rust",
    .row_signs = CM_TEXTS("::"),
    .parse_row = parse_row,
    .openings = CM_TEXTS(PANICKED, OVERFLOWED, "Stack backtrace:"),
    .titles = CM_TEXTS(PANICKED, OVERFLOWED),
    .is_heading = is_heading,
    .sequels = CM_TEXTS("value: Any { .. }", "PoisonError", "that cannot unwind", "during cleanup",
                        "JoinError::Panic"),
    .repeats_address_of_inlines = true,
    .read = read_rust,
};
