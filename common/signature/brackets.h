// Finding the end of a bracketed part of a function's name.
#pragma once

#include "base/str.h"

static inline bool cm_is_name_character(char c) {
    return cm_is_letter(c) || cm_is_digit(c) || c == '_' || c == '$' || (uint8_t)c >= 0x80;
}

/** The size of the group that the text starts with: `(…)`, `[…]`, `{…}`, `<…>` or MSVC's quotes.
 *  One that is never closed takes the whole text. */
size_t cm_group_size(cm_str text);
/** Where `needle` first stands outside every group, or `text.size`. */
size_t cm_find_outside_groups(cm_str text, const char *needle);
/** The size of the operator's symbol that the text starts with, or 0. */
size_t cm_operator_size(cm_str text);
