#include "base/str.h"

// One more than each digit's value, so that every other byte is zero.
static const uint8_t hex_digits[256] = {
    ['0'] = 1,  2, 3, 4, 5, 6, 7, 8, 9, 10, ['A'] = 11, 12, 13, 14, 15, 16,
    ['a'] = 11, 12, 13, 14, 15, 16,
};

int cm_hex_value(char c) { return hex_digits[(uint8_t)c] - 1; }

bool cm_str_equal_nocase(cm_str a, cm_str b) {
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (cm_lower(a.data[i]) != cm_lower(b.data[i]))
            return false;
    return true;
}

int cm_str_compare(cm_str a, cm_str b) {
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

size_t cm_str_find(cm_str text, const char *needle) {
    const char *at = text.size ? memmem(text.data, text.size, needle, strlen(needle)) : NULL;
    return at ? (size_t)(at - text.data) : text.size;
}

cm_str cm_str_trim(cm_str text) {
    while (text.size && cm_is_space(text.data[0]))
        text = cm_str_skip(text, 1);
    while (text.size && cm_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

cm_str cm_str_clip(cm_str text, size_t size) {
    if (text.size <= size)
        return text;
    while (size && ((uint8_t)text.data[size] & 0xc0) == 0x80)
        size--;
    return cm_str_head(text, size);
}

cm_str cm_str_base_name(cm_str path) {
    size_t start = path.size;
    while (start && path.data[start - 1] != '/' && path.data[start - 1] != '\\')
        start--;
    return cm_str_skip(path, start);
}

bool cm_str_next_line(cm_str *rest, cm_str *line) {
    if (!rest->size)
        return false;
    size_t end = 0;
    while (end < rest->size && rest->data[end] != '\n' && rest->data[end] != '\r')
        end++;
    *line = cm_str_head(*rest, end);
    *rest = cm_str_skip(*rest, end);
    cm_str_eat(rest, "\r");
    cm_str_eat(rest, "\n");
    return true;
}

cm_str cm_str_next_word(cm_str *rest) {
    cm_str text = cm_str_trim(*rest);
    size_t end = 0;
    while (end < text.size && !cm_is_space(text.data[end]))
        end++;
    *rest = cm_str_trim(cm_str_skip(text, end));
    return cm_str_head(text, end);
}

bool cm_str_to_hex(cm_str text, uint64_t *value) {
    if (text.size > 2 && text.data[0] == '0' && cm_lower(text.data[1]) == 'x')
        text = cm_str_skip(text, 2);
    while (text.size > 16 && text.data[0] == '0')
        text = cm_str_skip(text, 1);
    if (text.size == 0 || text.size > 16)
        return false;
    uint64_t sum = 0;
    int all_digits = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = cm_hex_value(text.data[i]);
        all_digits |= digit;
        sum = sum << 4 | (uint64_t)digit;
    }
    *value = sum;
    return all_digits >= 0;
}

bool cm_str_to_decimal(cm_str text, uint64_t *value) {
    uint64_t sum = 0;
    for (size_t i = 0; i < text.size; i++)
        if (!cm_is_digit(text.data[i]) || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, text.data[i] - '0', &sum))
            return false;
    *value = sum;
    return text.size > 0;
}
