// A verdict as the thread cache holds it, without what depends on more than the thread.
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/cursor.h"
#include "model/verdict.h"

void cm_cached_verdict_write(const cm_verdict *verdict, cm_buf *out);
/** The verdict borrows the cursor's bytes. Fails if they are damaged, or fit another thread. */
bool cm_cached_verdict_read(cm_cursor *in, const cm_crash *crash, cm_arena *arena,
                            cm_verdict *verdict);
