// Personal data and secrets in a report's text. docs/formats.md lists what is masked.
#pragma once

#include "base/arena.h"
#include "base/buf.h"

/** The text with e-mail addresses, the names of home folders and secrets replaced. Text that has
 *  none comes back as it is, and takes nothing from the arena. The time is linear. */
cm_str cm_mask_text(cm_str text, cm_arena *arena);
/** Appends the masked text as a JSON string. */
void cm_mask_add_json(cm_buf *out, cm_str text);
