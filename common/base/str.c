#include "base/str.h"

#include "base/chunk.h"
#include "base/memory.h"

// One more than each digit's value, so that every other byte is zero.
static const uint8_t hex_digits[256] = {
    ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
    12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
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

// Tries sixteen places at once, by the needle's last byte and its first. Where that is a quote, as
// much of JSON is, the second serves better.
static size_t find_short(cm_str text, const char *needle, size_t size) {
    size_t places = text.size - size + 1, probe = needle[0] == '"';
    for (size_t at = 0; at < places; at += CM_CHUNK) {
        if (places >= CM_CHUNK) {
            const char *start = text.data + CM_MIN(at, places - CM_CHUNK);
            if (!cm_chunk_bits((cm_chunk_at(start + probe) == (int8_t)needle[probe]) &
                               (cm_chunk_at(start + size - 1) == (int8_t)needle[size - 1])))
                continue;
        }
        for (size_t i = at; i < CM_MIN(at + CM_CHUNK, places); i++)
            if (text.data[i] == needle[0] && text.data[i + size - 1] == needle[size - 1] &&
                memcmp(text.data + i, needle, size) == 0)
                return i;
    }
    return text.size;
}

size_t cm_str_find(cm_str text, const char *needle) {
    enum { SHORT_NEEDLE = 40 }; // memmem makes a table first, and then skips little.
    size_t size = strlen(needle);
    if (size > text.size || !text.size)
        return text.size;
    if (size > 1 && size <= SHORT_NEEDLE)
        return find_short(text, needle, size);
    const char *at = memmem(text.data, text.size, needle, size);
    return at ? (size_t)(at - text.data) : text.size;
}

bool cm_str_holds_any(cm_str text, const char *const *needles) {
    while (*needles && !cm_str_holds(text, *needles))
        needles++;
    return *needles != NULL;
}

bool cm_str_starts_any(cm_str text, const char *const *prefixes) {
    while (*prefixes && !cm_str_starts(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

size_t cm_str_find_last(cm_str text, const char *needle) {
    for (size_t at = text.size; at--;)
        if (text.data[at] == needle[0] && cm_str_starts(cm_str_skip(text, at), needle))
            return at;
    return text.size;
}

cm_str cm_str_cut(cm_str *rest, const char *separator) {
    cm_str before = cm_str_head(*rest, cm_str_find(*rest, separator));
    *rest = cm_str_skip(*rest, before.size + strlen(separator));
    return before;
}

cm_str cm_str_trim(cm_str text) {
    text = cm_str_trim_start(text);
    while (text.size && cm_is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

cm_str cm_str_trim_end(cm_str text, const char *characters) {
    while (text.size && cm_is_one_of(text.data[text.size - 1], characters))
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
    for (; end + CM_CHUNK <= rest->size; end += CM_CHUNK) {
        cm_chunk bytes = cm_chunk_at(rest->data + end);
        if (cm_chunk_bits((bytes == '\n') | (bytes == '\r')))
            break;
    }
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
    int all_digits = text.size < 8 || cm_chunk_read_hex(text.data, text.size, &sum) ? 0 : -1;
    for (size_t i = 0; text.size < 8 && i < text.size; i++) {
        int digit = cm_hex_value(text.data[i]);
        all_digits |= digit;
        sum = sum << 4 | (uint64_t)digit;
    }
    if (all_digits >= 0)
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
