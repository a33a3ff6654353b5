// Reports and results are stored as LZ4 frames. With zstd they are a third smaller, and `run` takes
// a fifth more time.
#pragma once

#include "base/arena.h"
#include "base/buf.h"

void cm_pack(cm_str bytes, cm_buf *packed);
/** Damaged bytes come back as they are, so that their reader refuses them and nothing stalls. */
cm_str cm_unpack(cm_str packed, cm_arena *arena);
