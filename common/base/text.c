#include "base/text.h"

#include "base/put.h"
#include "base/utf16.h"

#define REPLACEMENT "\xef\xbf\xbd"

static size_t decode_character(cm_str text, uint32_t *code_point) {
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (!text.size)
        return 0;
    uint8_t lead = (uint8_t)text.data[0];
    *code_point = lead;
    if (lead < 0x80)
        return 1;
    size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || size > text.size)
        return 0;
    uint32_t value = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if (((uint8_t)text.data[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | ((uint8_t)text.data[i] & 0x3f);
    }
    *code_point = value;
    return value < lowest[size] || value > 0x10ffff || value >> 11 == 0x1b ? 0 : size;
}

size_t cm_text_character_size(cm_str text) { return decode_character(text, &(uint32_t){0}); }

void cm_text_add_code_point(cm_buf *out, uint32_t code_point) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    if (code_point >> 11 == 0x1b) // Half of a surrogate pair.
        code_point = 0xfffd;
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    cm_buf_add_char(out, (char)(leads[more] | code_point >> (6 * more)));
    while (more--)
        cm_buf_add_char(out, (char)(0x80 | (code_point >> (6 * more) & 0x3f)));
}

bool cm_text_is_utf16(cm_str bytes) {
    return cm_str_starts(bytes, "\xfe\xff") || cm_str_starts(bytes, "\xff\xfe");
}

cm_str cm_text_decode(cm_str bytes, cm_arena *arena) {
    if (!cm_text_is_utf16(bytes)) {
        cm_str_eat(&bytes, "\xef\xbb\xbf");
        return bytes;
    }
    CM_SCOPED(cm_utf16) decoder = {.big_endian = cm_str_starts(bytes, "\xfe")};
    CM_SCOPED(cm_buf) text = {0};
    cm_utf16_decode(&decoder, cm_str_skip(bytes, 2), &text);
    return cm_arena_copy(arena, cm_buf_str(&text));
}

void cm_text_add_repaired(cm_buf *out, cm_str text) {
    while (text.size) {
        size_t size = cm_text_character_size(text);
        cm_buf_add_str(out, size ? cm_str_head(text, size) : cm_str_of(REPLACEMENT));
        text = cm_str_skip(text, CM_MAX(size, 1));
    }
}

static size_t count_plain(cm_str text) {
    size_t size = 0;
    while (size + CM_CHUNK <= text.size &&
           !cm_chunk_bits(cm_chunk_special(cm_chunk_at(text.data + size))))
        size += CM_CHUNK;
    while (size < text.size && (int8_t)text.data[size] >= 0x20 && text.data[size] != '"' &&
           text.data[size] != '\\')
        size++;
    return size;
}

__attribute__((noinline)) static void add_escaped(cm_buf *out, cm_str text) {
    cm_buf_add_char(out, '"');
    for (;;) {
        size_t size = count_plain(text);
        cm_buf_add_bytes(out, text.data, size);
        if (size == text.size)
            break;
        text = cm_str_skip(text, size);
        char c = text.data[0];
        size = cm_text_character_size(text);
        if (size != 1) {
            cm_buf_add_str(out, size ? cm_str_head(text, size) : cm_str_of(REPLACEMENT));
        } else if (c == '"' || c == '\\' || c == '\n') {
            cm_buf_add_char(out, '\\');
            cm_buf_add_char(out, (char)(c == '\n' ? 'n' : c));
        } else {
            cm_buf_printf(out, "\\u%04x", (unsigned)c);
        }
        text = cm_str_skip(text, CM_MAX(size, 1));
    }
    cm_buf_add_char(out, '"');
}

void cm_text_add_json(cm_buf *out, cm_str text) {
    char *end = cm_put_plain_json(cm_buf_room(out, text.size + 2), text);
    if (end)
        cm_buf_end_at(out, end);
    else
        add_escaped(out, text);
}

void cm_text_add_json_field(cm_buf *out, const char *key, cm_str text) {
    if (!text.size)
        return;
    cm_buf_add(out, ",\"");
    cm_buf_add(out, key);
    cm_buf_add(out, "\":");
    cm_text_add_json(out, text);
}

static bool steers_terminal(uint32_t c) {
    bool reorders_text = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || reorders_text;
}

void cm_text_add_printable(cm_buf *out, cm_str text) {
    while (text.size) {
        uint32_t code_point;
        size_t size = decode_character(text, &code_point);
        if (!size)
            cm_buf_add(out, REPLACEMENT);
        else if (code_point == '\n')
            cm_buf_add(out, "\\n");
        else if (steers_terminal(code_point))
            cm_buf_printf(out, code_point < 0x100 ? "\\x%02x" : "\\u%04x", code_point);
        else
            cm_buf_add_bytes(out, text.data, size);
        text = cm_str_skip(text, CM_MAX(size, 1));
    }
}

void cm_text_add_shell_word(cm_buf *out, cm_str text) {
    bool is_plain = text.size > 0;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        is_plain &= cm_is_letter(c) || cm_is_digit(c) || cm_is_one_of(c, "_-+/=.,:@%");
    }
    cm_buf_add(out, is_plain ? "" : "'");
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'')
            cm_buf_add(out, "'\\'");
        cm_buf_add_char(out, text.data[i]);
    }
    cm_buf_add(out, is_plain ? "" : "'");
}
