// The lines of a text report as its tool printed them: without a log's prefix, indentation or
// colours.
#pragma once

#include "report/text/row.h"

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

size_t cm_line_find_frame_number(cm_str line, uint64_t *number, cm_str *after);
