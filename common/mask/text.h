// Personal data and secrets in a report's text. docs/formats.md lists what is masked.
#pragma once

#include "base/arena.h"

/** The text with e-mail addresses, the names of home folders and secrets replaced. Text that has
 *  none comes back as it is, and takes nothing from the arena. The time is linear. */
cm_str cm_mask_text(cm_str text, cm_arena *arena);
