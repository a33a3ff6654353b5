// What logs, terminals and web pages do to a tool's lines.
#pragma once

#include "base/arena.h"

/** Without colours, no-break spaces and a word processor's quotes. It borrows the text or the
 * arena. */
cm_str cm_text_as_printed(cm_str text, cm_arena *arena);
/** Takes the next line that is not empty. It is trimmed, and a very long one is cut. */
bool cm_take_line(cm_str *rest, cm_str *line);

/** The line without a prefix of the same shape as `prefix`, if it has one. */
cm_str cm_line_without_prefix(cm_str line, cm_str prefix);
/** The process that a log's prefix names, or else empty. */
cm_str cm_line_writer(cm_str line);
