// The parameters that WinDbg prints: in a row's brackets for kp, and one a line for kP.
#include "report/text/windbg_row.h"

// Where the list's closing bracket is, or the line's size. Strings may hold brackets, and their
// quotes are not escaped, so it is found from the end.
static size_t find_end(cm_str line) {
    size_t at = cm_str_find_last(line, ")+0x");
    cm_str after = cm_str_skip(line, at + 2);
    if (at < line.size && cm_line_take_hex(&after, &(uint64_t){0}) &&
        (!after.size || (cm_is_space(after.data[0]) && !cm_str_holds(after, "\""))))
        return at;
    return cm_str_ends(line, ")") ? line.size - 1 : line.size;
}

// Where the first parameter ends: at a comma outside strings and brackets.
static size_t parameter_size(cm_str text) {
    int depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size; i++) {
        cm_str rest = cm_str_skip(text, i);
        if (cm_str_starts(rest, "\""))
            in_string = !in_string;
        else if (in_string)
            continue;
        else if (rest.size > 2 && rest.data[0] == '\'' && rest.data[2] == '\'')
            i += 2; // A character, such as ','.
        else if (depth <= 0 && cm_str_starts(rest, ", "))
            return i;
        else
            depth += cm_is_one_of(rest.data[0], "<({") - cm_is_one_of(rest.data[0], ">)}");
    }
    return text.size;
}

static void add_parameter(cm_buf *list, cm_str text) {
    text = cm_str_trim(text);
    if (!text.size || cm_str_is(text, "void"))
        return;
    cm_buf_add(list, list->size ? "\n" : "");
    cm_buf_add_str(list, text);
}

void cm_windbg_add_parameters(cm_buf *list, cm_str text) {
    for (text = cm_str_head(text, find_end(text)); text.size;) {
        size_t size = parameter_size(text);
        add_parameter(list, cm_str_head(text, size));
        text = cm_str_skip(text, size + 1);
    }
}

bool cm_windbg_add_parameter_line(cm_buf *list, cm_str line) {
    size_t end = cm_str_ends(line, ",") ? line.size - 1 : find_end(line);
    add_parameter(list, cm_str_head(line, end));
    return cm_str_ends(line, ",") || end == line.size;
}
