#include "report/text/row.h"

enum { LONGEST_FUNCTION = 64 * 1024, BYTES_OF_AN_END = 512 };

cm_str cm_line_head(cm_str text) {
    cm_str line = {0};
    text = cm_str_head(text, BYTES_OF_AN_END);
    cm_str_next_line(&text, &line);
    return line;
}

cm_str cm_line_tail(cm_str text) {
    return cm_str_skip(text, text.size - CM_MIN(text.size, BYTES_OF_AN_END));
}

size_t cm_line_find_any(cm_str line, const char *const *words) {
    size_t earliest = line.size;
    for (; *words; words++) {
        size_t at = cm_str_find(line, *words);
        earliest = CM_MIN(earliest, at);
    }
    return earliest;
}

bool cm_line_after(cm_str line, const char *label, cm_str *value) {
    size_t at = cm_str_find(line, label);
    if (at < line.size)
        *value = cm_str_trim(cm_str_skip(line, at + strlen(label)));
    return at < line.size;
}

cm_str cm_line_take_digits(cm_str *rest) {
    size_t size = 0;
    while (size < rest->size && cm_is_digit(rest->data[size]))
        size++;
    cm_str digits = cm_str_head(*rest, size);
    *rest = cm_str_skip(*rest, size);
    return digits;
}

bool cm_line_take_hex(cm_str *rest, uint64_t *value) {
    size_t size = cm_str_starts(*rest, "0x") ? 2 : 0;
    while (size < rest->size && cm_hex_value(rest->data[size]) >= 0)
        size++;
    if (!cm_str_to_hex(cm_str_head(*rest, size), value))
        return false;
    *rest = cm_str_skip(*rest, size);
    return true;
}

bool cm_line_take_group(cm_str *line, const char *opening, cm_str *inner) {
    size_t at = line->size, depth = 0;
    if (!cm_str_ends(*line, ")"))
        return false;
    do {
        at--;
        depth += line->data[at] == ')';
        depth -= line->data[at] == '(';
    } while (at && depth);
    cm_str group = cm_str_skip(cm_str_head(*line, line->size - 1), at);
    if (depth || (at && !cm_is_space(line->data[at - 1])) || !cm_str_eat(&group, opening))
        return false;
    *inner = cm_str_trim(group);
    *line = cm_str_trim(cm_str_head(*line, at));
    return true;
}

bool cm_line_to_source(cm_str text, cm_str *file, uint32_t *line) {
    bool found = false;
    uint64_t number;
    for (int i = 0; i < 2; i++) {
        size_t colon = cm_str_find_last(text, ":");
        if (!colon || !cm_str_to_decimal(cm_str_skip(text, colon + 1), &number))
            break;
        *file = text = cm_str_head(text, colon);
        *line = number <= INT32_MAX ? (uint32_t)number : 0;
        found = true;
    }
    return found;
}

bool cm_row_take_number(cm_str *rest, const char *before, const char *after, cm_row *row) {
    cm_str text = *rest;
    uint64_t number;
    if (!cm_str_eat(&text, before) || !cm_str_to_decimal(cm_line_take_digits(&text), &number) ||
        !cm_str_eat(&text, after) || (text.size && !cm_is_space(text.data[0])))
        return false;
    row->number = number;
    row->has_number = true;
    *rest = cm_str_trim_start(text);
    return true;
}

bool cm_row_take_address(cm_str *rest, cm_draft_frame *frame) {
    if (!cm_str_starts(*rest, "0x") || !cm_line_take_hex(rest, &frame->address))
        return false;
    *rest = cm_str_trim_start(*rest);
    return frame->has_address = true;
}

bool cm_row_take_image(cm_str *rest, const char *mark, cm_draft_frame *frame) {
    cm_str text = *rest, word = cm_str_next_word(&text);
    size_t size = cm_str_find(word, mark);
    if (!size || size == word.size || cm_str_ends(cm_str_head(word, size), "operator"))
        return false;
    frame->image = cm_str_head(word, size);
    *rest = cm_str_trim_start(cm_str_skip(*rest, size + strlen(mark)));
    return true;
}

bool cm_row_cut_offset(cm_str *rest, uint64_t *offset) {
    size_t plus = cm_str_find_last(*rest, "+");
    cm_str number = cm_str_trim(cm_str_skip(*rest, plus + 1));
    if (!(cm_str_starts(number, "0x") ? cm_str_to_hex : cm_str_to_decimal)(number, offset))
        return false;
    *rest = cm_str_trim(cm_str_head(*rest, plus));
    return true;
}

bool cm_row_cut_source(cm_str *rest, const char *brackets, cm_draft_frame *frame) {
    size_t at = rest->size, depth = 0;
    if (!at || rest->data[at - 1] != brackets[1])
        return false;
    do { // A path may hold brackets too, as "Program Files (x86)" does.
        at--;
        depth += rest->data[at] == brackets[1];
        depth -= rest->data[at] == brackets[0];
    } while (at && depth);
    cm_str inner = cm_str_slice(*rest, at + 1, rest->size - at - 2);
    if (depth || !cm_line_to_source(inner, &frame->name.file, &frame->name.line))
        return false;
    *rest = cm_str_trim(cm_str_head(*rest, at));
    return true;
}

bool cm_row_cut_source_after(cm_str *rest, const char *word, cm_draft_frame *frame) {
    size_t at = cm_str_find_last(*rest, word);
    cm_str place = cm_str_trim(cm_str_skip(*rest, at + strlen(word)));
    if (!cm_line_to_source(place, &frame->name.file, &frame->name.line))
        return false;
    *rest = cm_str_trim(cm_str_head(*rest, at));
    return true;
}

bool cm_row_set_image_offset(cm_str text, cm_draft_frame *frame) {
    if (!cm_row_cut_offset(&text, &frame->offset) || !text.size)
        return false;
    frame->image = text;
    return frame->has_offset = true;
}

void cm_row_set_function(cm_str text, cm_draft_frame *frame) {
    uint64_t distance = 0;
    cm_row_cut_offset(&text, &distance);
    bool is_near = distance < LONGEST_FUNCTION || frame->name.line;
    frame->name.function = is_near ? text : (cm_str){0};
}

// Both a function and a path may hold spaces. An absolute path shows where it starts.
void cm_row_set_function_and_source(cm_str text, cm_draft_frame *frame) {
    cm_location *name = &frame->name;
    size_t space = cm_str_find(text, " /");
    for (size_t i = 0; space == text.size && i + 3 < text.size; i++)
        if (text.data[i] == ' ' && text.data[i + 2] == ':' && text.data[i + 3] == '\\')
            space = i;
    if (space == text.size)
        space = cm_str_find_last(text, " ");
    cm_str last = cm_str_skip(text, space + 1);
    name->function = cm_str_head(text, space);
    if (cm_line_to_source(last, &name->file, &name->line) || cm_str_is(last, "<null>"))
        name->file.size =
            cm_str_is(name->file, "<null>") || cm_str_is(name->file, "??") ? 0 : name->file.size;
    else if (cm_str_holds(last, ".") && !cm_is_one_of(last.data[last.size - 1], ")]>"))
        name->file = last;
    else
        name->function = text;
    cm_row_set_function(name->function, frame);
}
