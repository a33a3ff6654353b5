#include "report/text/signs.h"

#include <pthread.h>

enum { MOST_SIGNS = 1024, LONGEST_PREFIX = 256, MOST_WORDS_OF_PREFIX = 24 };

typedef struct {
    cm_str text;
    cm_signs means;
    uint16_t next; // Another that starts with the same two bytes, or 0.
} sign;

static sign signs[MOST_SIGNS];
static uint16_t by_start[1 << 16];

// "!" is the one sign of a single byte.
static size_t start_of(const char *text) {
    return (size_t)(uint8_t)text[0] << 8 | (text[0] == '!' ? 0 : (uint8_t)text[1]);
}

static cm_signs *meaning_of(const char *text) {
    static uint16_t count;
    uint16_t *link = &by_start[start_of(text)];
    while (*link && !cm_str_is(signs[*link].text, text))
        link = &signs[*link].next;
    if (!*link) {
        if (++count == MOST_SIGNS)
            abort();
        signs[ *link = count].text = cm_str_of(text);
    }
    return &signs[*link].means;
}

static void index_signs(void) {
    for (uint32_t i = 0; cm_text_formats[i]; i++) {
        const cm_text_format *format = cm_text_formats[i];
        for (const char *const *text = format->row_signs; text && *text; text++)
            meaning_of(*text)->rows |= 1U << i;
        for (const char *const *text = format->openings; text && *text; text++)
            meaning_of(*text)->openings |= 1U << i;
        for (const char *const *text = format->titles; text && *text; text++)
            meaning_of(*text)->titles |= 1U << i;
    }
}

cm_signs cm_signs_of(cm_str line) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, index_signs);
    cm_signs found = {0};
    for (size_t at = 0; at + 1 < line.size; at++) {
        for (size_t i = by_start[start_of(line.data + at)]; i; i = signs[i].next) {
            if (cm_str_equal(cm_str_slice(line, at, signs[i].text.size), signs[i].text)) {
                found.rows |= signs[i].means.rows;
                found.openings |= signs[i].means.openings;
                found.titles |= signs[i].means.titles;
            }
        }
    }
    return found;
}

cm_row_fit cm_find_row(const cm_text_format *format, cm_str line, cm_row *row, size_t *column) {
    *row = (cm_row){0};
    *column = 0;
    cm_row_fit fit = format->parse_row(line, row);
    cm_str rest = line;
    for (size_t words = 0; fit != CM_ROW_SURE && words < MOST_WORDS_OF_PREFIX; words++) {
        cm_str_next_word(&rest);
        if (!rest.size || line.size - rest.size > LONGEST_PREFIX)
            break;
        cm_row later = {0};
        if (format->parse_row(rest, &later) == CM_ROW_SURE) {
            *row = later;
            *column = line.size - rest.size;
            return CM_ROW_SURE;
        }
    }
    return fit;
}
