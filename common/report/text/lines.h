// The lines of a text report as its tool printed them: without a log's prefix, indentation or
// colours.
#pragma once

#include "base/arena.h"

/** How surely a line belongs to a format: 0 for not at all. It sets `column` to where the tool's
 *  own text starts. */
typedef int (*cm_line_clue)(cm_str line, size_t *column);

typedef struct {
    cm_str rest;
    cm_str from_clue; // The text from the first line with the surest clue.
    int rank;         // Of that clue.
    cm_str prefix;    // What stood before it. Other lines lose a prefix of the same shape.
    cm_arena *arena;
} cm_lines;

/** Whether the ranks of the text's lines add up to at least 2. */
bool cm_lines_probe(cm_str text, cm_line_clue clue);
/** Lines borrow the text and the arena. */
cm_lines cm_lines_open(cm_str text, cm_line_clue clue, cm_arena *arena);
/** Skips empty lines. */
bool cm_lines_next(cm_lines *lines, cm_str *line);

/** Where the earliest of `words`, which ends with NULL, starts. `line.size` if none does. */
size_t cm_line_find_any(cm_str line, const char *const *words);
/** Whether the line holds `label`. If so, `value` is all that follows it. */
bool cm_line_after(cm_str line, const char *label, cm_str *value);
/** Finds "#12 " at the start of a word. Returns its column, or `line.size`. */
size_t cm_line_find_frame_number(cm_str line, uint64_t *number, cm_str *after);

cm_str cm_line_take_digits(cm_str *rest);
/** Takes hex digits, with or without "0x". */
bool cm_line_take_hex(cm_str *rest, uint64_t *value);
/** Takes a last group in round brackets that starts with `opening`, such as "(BuildId: ". `inner`
 *  is the rest of the group. */
bool cm_line_take_group(cm_str *line, const char *opening, cm_str *inner);
/** Splits "file:line" or "file:line:column". Fails where there is no line. */
bool cm_line_to_source(cm_str text, cm_str *file, uint32_t *line);
