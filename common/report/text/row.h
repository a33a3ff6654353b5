// Parsers for the parts of a line. Each `take` removes its part from the start of the text, and
// each `cut` from the end, with the white space beside it. One that fails leaves the text alone.
#pragma once

#include "report/text/format.h"

/** A text's first line, and its last few. Neither takes longer for a longer text. */
cm_str cm_line_head(cm_str text);
cm_str cm_line_tail(cm_str text);

/** Where the earliest of `words`, which ends with NULL, starts. `line.size` if none does. */
size_t cm_line_find_any(cm_str line, const char *const *words);
/** Whether the line holds `label`. If so, `value` is all that follows it. */
bool cm_line_after(cm_str line, const char *label, cm_str *value);
/** These two leave the white space that follows. Hex digits may have "0x" before them. */
cm_str cm_line_take_digits(cm_str *rest);
bool cm_line_take_hex(cm_str *rest, uint64_t *value);
/** Cuts a last group in round brackets that starts with `opening`, such as "(BuildId: ". `inner`
 *  is the rest of the group. */
bool cm_line_take_group(cm_str *line, const char *opening, cm_str *inner);
/** Splits "file:line" or "file:line:column". Fails where there is no line. */
bool cm_line_to_source(cm_str text, cm_str *file, uint32_t *line);

/** A word that is a decimal number between `before` and `after`, such as "#12" or "3:". */
bool cm_row_take_number(cm_str *rest, const char *before, const char *after, cm_row *row);
/** "0x7f10", as the frame's absolute address. */
bool cm_row_take_address(cm_str *rest, cm_draft_frame *frame);
/** An image's name and the `mark` after it, as in "app.exe!". The name holds no space. */
bool cm_row_take_image(cm_str *rest, const char *mark, cm_draft_frame *frame);

/** "+0x1c", " + 0x1c" or " + 28". */
bool cm_row_cut_offset(cm_str *rest, uint64_t *offset);
/** A source place in `brackets`, which are "()" or "[]": "(a.c:12)" or "[C:\a.c:12]". */
bool cm_row_cut_source(cm_str *rest, const char *brackets, cm_draft_frame *frame);
/** `word` and a source place, as in " at a.c:12:3". */
bool cm_row_cut_source_after(cm_str *rest, const char *word, cm_draft_frame *frame);

/** Reads all of "libc.so.6+0x1c" or "libc.so.6 + 0x1c" as the frame's image and offset. */
bool cm_row_set_image_offset(cm_str text, cm_draft_frame *frame);
/** Reads all of "draw" or "draw+0x1c" as the frame's function. A name that lies far before its
 * frame is only the nearest export, and is left out. */
void cm_row_set_function(cm_str text, cm_draft_frame *frame);
/** Reads "draw(int) /src/a.cc:3:1", where the file may be absent. */
void cm_row_set_function_and_source(cm_str text, cm_draft_frame *frame);
