// The marks that text picks up from a web page, a word processor or a terminal, and that people
// cannot see: odd spaces and colour codes.
#pragma once

#include "base/arena.h"

#define CM_PASTED_FIX "save the file as plain text, with ordinary spaces"

/** Names the text's first mark for a message, as "a no-break space (U+00A0)". NULL for none. */
const char *cm_pasted_mark(cm_str text);
/** Whether the text neither starts nor ends with a mark. */
bool cm_pasted_only_within(cm_str text);
/** A copy with ordinary spaces for no-break ones, and without the other marks. */
cm_str cm_pasted_clean(cm_str text, cm_arena *arena);
