// Minidumps, microdumps and core files. Their crashes have a `dump`, and threads with no frames
// yet.
#pragma once

#include "report/format.h"

/** Whether the bytes are a minidump or a core file, and so no text. */
bool cm_dump_is_binary(cm_str bytes);
/** Makes a core file that is past the limit on reports small. Other bytes come back as they are. */
cm_str cm_core_trim(cm_str bytes, cm_arena *arena);
