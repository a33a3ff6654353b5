#include "report/text/windbg_row.h"

enum { ADDRESS_DIGITS = 8 };

bool cm_windbg_parse_address(cm_str word, uint64_t *address) {
    uint64_t low;
    if (!cm_str_holds(word, "`"))
        return cm_str_to_hex(word, address);
    if (!cm_str_to_hex(cm_str_cut(&word, "`"), address) || !cm_str_to_hex(word, &low))
        return false;
    *address = *address << 32 | low;
    return true;
}

void cm_windbg_take_source(cm_str *text, cm_location *name) {
    size_t at = cm_str_find_last(*text, " @ "),
           open = cm_str_find_last(cm_str_head(*text, at), " [");
    cm_str rest = cm_str_skip(*text, at + 3);
    uint64_t line;
    if (open == at || !cm_str_to_decimal(cm_line_take_digits(&rest), &line) ||
        !cm_str_starts(rest, "]"))
        return;
    name->file = cm_str_skip(cm_str_head(*text, at), open + 2);
    name->line = line <= INT32_MAX ? (uint32_t)line : 0;
    *text = cm_str_trim(cm_str_head(*text, open));
}

// A name ends at its offset, at kp's parameters or at kv's remarks.
static size_t name_size(cm_str text) {
    int depth = 0;
    for (size_t i = 0; i < text.size; i++) {
        cm_str rest = cm_str_skip(text, i);
        if (cm_str_eat(&rest, "operator")) {
            size_t symbol = cm_str_starts(rest, "()") ? 2 : 0;
            while (symbol < CM_MIN(rest.size, 3) && cm_is_one_of(rest.data[symbol], "<>=-"))
                symbol++;
            i += strlen("operator") + symbol - 1;
        } else if (cm_str_starts(rest, "+0x") || (depth <= 0 && cm_str_starts(rest, "("))) {
            return i;
        } else {
            depth += cm_is_one_of(rest.data[0], "<`") - cm_is_one_of(rest.data[0], ">'");
        }
    }
    return text.size;
}

static bool is_module_name(cm_str name) {
    for (size_t i = 0; i < name.size; i++)
        if (!cm_is_letter(name.data[i]) && !cm_is_digit(name.data[i]) &&
            !cm_is_one_of(name.data[i], "_.-<>") && (int8_t)name.data[i] >= 0)
            return false;
    return name.size > 0;
}

// "module!function+0x1a", "module+0x1234", or an address in no module.
static bool parse_call_site(cm_str site, cm_windbg_row *row) {
    cm_draft_frame *frame = &row->frame;
    site = cm_str_head(site, site.size - (cm_str_ends(site, " ...") ? strlen(" ...") : 0));
    cm_windbg_take_source(&site, &frame->name);
    cm_str rest = site, word = cm_str_next_word(&rest);
    if (cm_str_starts(word, "0x") || cm_str_starts(word, "+0x"))
        return frame->has_address =
                   cm_windbg_parse_address(cm_str_skip(word, word.data[0] == '+'), &frame->address);
    bool is_named = cm_str_holds(word, "!");
    frame->image = cm_str_cut(&site, is_named ? "!" : "+");
    if (!is_module_name(frame->image) || !site.size || cm_str_ends(site, ":"))
        return false;
    if (!is_named)
        return frame->has_offset =
                   cm_str_starts(site, "0x") && cm_line_take_hex(&site, &frame->offset);
    if (cm_str_starts(site, " ?? ::")) // Code that the optimiser moved out of its function.
        return true;
    frame->name.function = cm_str_head(site, name_size(site));
    rest = cm_str_skip(site, frame->name.function.size);
    row->parameters = rest;
    row->has_parameters =
        cm_str_eat(&row->parameters, "(") && !cm_str_ends(frame->name.function, " ");
    if (cm_str_eat(&rest, "+"))
        cm_line_take_hex(&rest, &row->distance);
    return !cm_is_space(site.data[0]) && !cm_is_one_of(site.data[0], "!\"");
}

// An inlined call's columns are dashes.
static bool is_filler(cm_str word) {
    return cm_str_is(word, ":") || cm_str_starts_any(word, CM_TEXTS("-", "...", "Function)"));
}

bool cm_windbg_parse_row(cm_str line, cm_windbg_row *row) {
    *row = (cm_windbg_row){0};
    const char *start = line.data;
    size_t addresses = 0, numbers = 0;
    for (cm_str rest = line, word; (word = cm_str_next_word(&rest)).size && rest.size;
         line = rest) {
        uint64_t value;
        bool is_hex = !cm_str_starts(word, "0x") && cm_windbg_parse_address(word, &value);
        if (is_hex && word.size >= ADDRESS_DIGITS) {
            // The stack pointer comes first, except in the kb of 64-bit programs.
            if (!addresses++ || (addresses == 2 && !row->has_return_address))
                row->return_address = value;
            row->has_return_address |= addresses == 2 || cm_str_starts(rest, ":");
        } else if (is_hex && !addresses && numbers < 2) { // The second is kf's frame size.
            row->number = numbers++ ? row->number : value;
        } else if (cm_str_starts(word, "(Inline")) {
            row->frame.is_inline = true;
        } else if (!is_filler(word) || (word.data == start && !cm_str_is(word, "..."))) {
            break;
        }
    }
    row->has_number = numbers > 0;
    row->has_columns = row->has_return_address || row->frame.is_inline;
    row->has_return_address &= !row->frame.is_inline;
    return (row->has_columns || (!addresses && numbers < 2)) && parse_call_site(line, row);
}
