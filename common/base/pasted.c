#include "base/pasted.h"

#include "base/text.h"

typedef struct {
    const char *bytes, *name;
    bool is_space;
} mark;

static const mark colour = {"\x1b[", "a terminal's colour codes", false};
static const mark spaces[] = {
    {"\xc2\xa0", "a no-break space (U+00A0)", true},
    {"\xa0", "a no-break space (Latin-1)", true},
    {"\xe2\x80\xaf", "a narrow no-break space (U+202F)", true},
    {"\xe2\x80\x8b", "a zero-width space (U+200B)", false},
};

// Takes one mark or, returning NULL, one character.
static const mark *take(cm_str *rest) {
    cm_str code = *rest;
    if (cm_str_eat(&code, colour.bytes)) {
        while (code.size && (cm_is_digit(code.data[0]) || code.data[0] == ';'))
            code = cm_str_skip(code, 1);
        if (cm_str_eat(&code, "m") || cm_str_eat(&code, "K")) {
            *rest = code;
            return &colour;
        }
    }
    for (size_t i = 0; i < CM_COUNT(spaces); i++)
        if (cm_str_eat(rest, spaces[i].bytes))
            return &spaces[i];
    size_t size = cm_text_character_size(*rest);
    *rest = cm_str_skip(*rest, CM_MAX(size, 1));
    return NULL;
}

const char *cm_pasted_mark(cm_str text) {
    while (text.size) {
        if ((int8_t)text.data[0] >= ' ') { // Symbol files are large, and nearly all ASCII.
            text = cm_str_skip(text, 1);
            continue;
        }
        const mark *found = take(&text);
        if (found)
            return found->name;
    }
    return NULL;
}

bool cm_pasted_only_within(cm_str text) {
    for (bool is_first = true; text.size; is_first = false) {
        const mark *found = take(&text);
        if (found && (is_first || !text.size))
            return false;
    }
    return true;
}

cm_str cm_pasted_clean(cm_str text, cm_arena *arena) {
    CM_SCOPED(cm_buf) clean = {0};
    while (text.size) {
        cm_str before = text;
        const mark *found = take(&text);
        if (!found)
            cm_buf_add_bytes(&clean, before.data, before.size - text.size);
        else if (found->is_space)
            cm_buf_add_char(&clean, ' ');
    }
    return cm_arena_copy(arena, cm_buf_str(&clean));
}
