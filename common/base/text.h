// Bytes to text, and text to places where it must stay text.
#pragma once

#include "base/arena.h"
#include "base/buf.h"

/** The size of the well-formed UTF-8 character that starts `text`, or 0. */
size_t cm_text_character_size(cm_str text);
void cm_text_add_code_point(cm_buf *out, uint32_t code_point);

/** Whether the bytes start with UTF-16's byte order mark. */
bool cm_text_is_utf16(cm_str bytes);
/** Drops a byte order mark, and turns UTF-16 into UTF-8. Other bytes come back as they are. */
cm_str cm_text_decode(cm_str bytes, cm_arena *arena);
/** Appends the text, with U+FFFD for each byte that is not UTF-8. */
void cm_text_add_repaired(cm_buf *out, cm_str text);
/** Appends a JSON string, quotes included. It is valid UTF-8 whatever `text` holds. */
void cm_text_add_json(cm_buf *out, cm_str text);
/** Appends `,"key":"text"`, or nothing for empty text. */
void cm_text_add_json_field(cm_buf *out, const char *key, cm_str text);
/** Appends the text on one line, spelling out whatever could steer a terminal. */
void cm_text_add_printable(cm_buf *out, cm_str text);
/** Appends the text as one word of a shell command, in quotes if it needs them. */
void cm_text_add_shell_word(cm_buf *out, cm_str text);
