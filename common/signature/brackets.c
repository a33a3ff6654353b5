#include "signature/brackets.h"

#include "base/memory.h"

size_t cm_operator_size(cm_str text) {
    static const char *const symbols[] = {"<=>", "<<=", ">>=", "->*", "()", "[]", "->", "++",  "--",
                                          "<<",  ">>",  "<=",  ">=",  "==", "!=", "&&", "||",  "+=",
                                          "-=",  "*=",  "/=",  "%=",  "&=", "|=", "^=", "\"\""};
    // In "operator<<int>", the second bracket opens the template's arguments.
    if (cm_str_starts(text, "<<") && text.size > 2 && cm_is_name_character(text.data[2]))
        return 1;
    for (size_t i = 0; i < CM_COUNT(symbols); i++)
        if (cm_str_starts(text, symbols[i]))
            return strlen(symbols[i]);
    return text.size && cm_is_one_of(text.data[0], "+-*/%^&|~!=<>,");
}

static size_t pair_size(cm_str text, char closer) {
    size_t depth = 0;
    for (size_t i = 0; i < text.size; i++) {
        // In "`dynamic initializer for 'x''", the inner pair opens with the closing character.
        if (text.data[i] == text.data[0] ||
            (closer == '\'' && text.data[i] == '\'' && text.data[i - 1] == ' '))
            depth++;
        else if (text.data[i] == closer && --depth == 0)
            return i + 1;
    }
    return text.size;
}

// Template arguments may hold expressions, where the same characters compare or shift.
static bool is_comparison(cm_str text, size_t at) {
    char before = text.data[at - 1], after = (char)(at + 1 < text.size ? text.data[at + 1] : '\0');
    if (text.data[at] == '>')
        return before == '-' || (after == '=' && (before == ')' || before == ' '));
    cm_str head = cm_str_head(text, at);
    return before == ')' || cm_str_ends(head, ")<") || cm_str_ends(head, " <<") ||
           ((before == ' ' || cm_str_ends(head, " <")) && (after == ' ' || after == '=')) ||
           (before == ' ' && cm_str_starts(cm_str_skip(text, at), "<< "));
}

static size_t angle_size(cm_str text) {
    size_t depth = 1;
    for (size_t i = 1; i < text.size; i++) {
        char c = text.data[i];
        if (c == '(') {
            i += pair_size(cm_str_skip(text, i), ')') - 1;
        } else if (c == '<' || c == '>' || c == '-') {
            if (cm_str_ends(cm_str_head(text, i), "operator"))
                i += cm_operator_size(cm_str_skip(text, i)) - 1;
            else if (c == '-' || is_comparison(text, i))
                continue;
            else if (c == '<')
                depth++;
            else if (--depth == 0)
                return i + 1;
        }
    }
    return text.size;
}

size_t cm_group_size(cm_str text) {
    switch (text.size ? text.data[0] : '\0') {
    case '(':
        return pair_size(text, ')');
    case '[':
        return pair_size(text, ']');
    case '{':
        return pair_size(text, '}');
    case '`':
        return pair_size(text, '\'');
    case '<':
        return angle_size(text);
    default:
        return 0;
    }
}

size_t cm_find_outside_groups(cm_str text, const char *needle) {
    size_t at = 0;
    while (at < text.size && !cm_str_starts(cm_str_skip(text, at), needle)) {
        size_t group = cm_group_size(cm_str_skip(text, at));
        at += group ? group : 1;
    }
    return at;
}
