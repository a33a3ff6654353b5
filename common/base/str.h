// base/ is what all other code stands on, and it knows nothing of crashes. Bytes are borrowed as a
// cm_str, grown in a cm_buf, read through a cm_cursor, and kept for a batch in a cm_arena. Failures
// fill a cm_error. cm_intmap is the one hash table, and cm_string_set and cm_string_map build on
// it. JSON is read through json.h or json_tree.h, and written through json_out.h.
//
// A cm_str need not end in NUL. Letter case means ASCII's, in any locale.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/inline.h"

typedef struct {
    const char *data;
    size_t size;
} cm_str;

/** A string literal, for initialisers. */
#define CM_LITERAL(text) {(text), sizeof(text) - 1}
/** The arguments for "%.*s". Long text is clipped, so that a message keeps room for its cause. */
#define CM_STR_ARG(text) (int)cm_str_clip(text, 200).size, (text).data ? (text).data : ""

CM_INLINE cm_str cm_str_of(const char *text) { return (cm_str){text, text ? strlen(text) : 0}; }

static inline bool cm_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool cm_is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static inline char cm_lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c + 32 : c); }
static inline bool cm_is_letter(char c) { return cm_lower(c) >= 'a' && cm_lower(c) <= 'z'; }

CM_INLINE bool cm_is_one_of(char c, const char *choices) { return c && strchr(choices, c); }

/** A hex digit's value, or -1. */
int cm_hex_value(char c);

/** The first `size` bytes, or all of a shorter text. */
static inline cm_str cm_str_head(cm_str text, size_t size) {
    return (cm_str){text.data, size < text.size ? size : text.size};
}

/** What follows the first `size` bytes. */
static inline cm_str cm_str_skip(cm_str text, size_t size) {
    size = size < text.size ? size : text.size;
    return size ? (cm_str){text.data + size, text.size - size} : text;
}

/** The `size` bytes from `offset` on, or as many of them as there are. */
static inline cm_str cm_str_slice(cm_str text, size_t offset, size_t size) {
    return cm_str_head(cm_str_skip(text, offset), size);
}

CM_INLINE bool cm_str_equal(cm_str a, cm_str b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

CM_INLINE bool cm_str_is(cm_str text, const char *word) {
    return cm_str_equal(text, cm_str_of(word));
}

CM_INLINE bool cm_str_starts(cm_str text, const char *prefix) {
    return cm_str_is(cm_str_head(text, strlen(prefix)), prefix);
}

CM_INLINE bool cm_str_ends(cm_str text, const char *suffix) {
    size_t size = strlen(suffix);
    return text.size >= size && cm_str_is(cm_str_skip(text, text.size - size), suffix);
}

/** Removes `prefix` if the text starts with it. */
CM_INLINE bool cm_str_eat(cm_str *text, const char *prefix) {
    if (!cm_str_starts(*text, prefix))
        return false;
    *text = cm_str_skip(*text, strlen(prefix));
    return true;
}

bool cm_str_equal_nocase(cm_str a, cm_str b);
CM_INLINE bool cm_str_is_nocase(cm_str text, const char *word) {
    return cm_str_equal_nocase(text, cm_str_of(word));
}

/** Byte order, as strcmp. */
int cm_str_compare(cm_str a, cm_str b);
/** Where `needle` starts, or `text.size`. */
size_t cm_str_find(cm_str text, const char *needle);
static inline bool cm_str_holds(cm_str text, const char *needle) {
    return cm_str_find(text, needle) < text.size;
}

/** `needles` and `prefixes` end with NULL. */
bool cm_str_holds_any(cm_str text, const char *const *needles);
bool cm_str_starts_any(cm_str text, const char *const *prefixes);
/** Where the last `needle` starts, or `text.size`. */
size_t cm_str_find_last(cm_str text, const char *needle);
/** Takes what stands before `separator` from `rest`, and the separator. Without one, takes all. */
cm_str cm_str_cut(cm_str *rest, const char *separator);

static inline cm_str cm_str_or(cm_str text, cm_str fallback) { return text.size ? text : fallback; }

static inline cm_str cm_str_trim_start(cm_str text) {
    while (text.size && cm_is_space(text.data[0]))
        text = cm_str_skip(text, 1);
    return text;
}

cm_str cm_str_trim(cm_str text);
/** Without any of the `characters` at its end. */
cm_str cm_str_trim_end(cm_str text, const char *characters);
/** At most `size` bytes, without cutting a UTF-8 character. */
cm_str cm_str_clip(cm_str text, size_t size);
/** The last part of a Unix or Windows path. */
cm_str cm_str_base_name(cm_str path);

/** Takes the next line from `rest`, without its LF, CRLF or CR. Returns false at the end. */
bool cm_str_next_line(cm_str *rest, cm_str *line);
/** Takes the next word from `rest`, and the white space around it. */
cm_str cm_str_next_word(cm_str *rest);

/** Reads all of `text` as hex, with or without "0x". Failing leaves `value` alone. */
bool cm_str_to_hex(cm_str text, uint64_t *value);
/** Reads all of `text` as an unsigned decimal number. */
bool cm_str_to_decimal(cm_str text, uint64_t *value);
