// Which formats a line may belong to, found in one pass over it. Any thread may call.
#pragma once

#include "report/text/format.h"

/** Each has one bit for each of cm_text_formats. */
typedef struct {
    uint32_t rows, openings, titles;
} cm_signs;

cm_signs cm_signs_of(cm_str line);

/** Parses the line as a row, or else its first tail that surely is one. `column` is where the row
 *  starts. */
cm_row_fit cm_find_row(const cm_text_format *format, cm_str line, cm_row *row, size_t *column);
