// Puts back the frames of functions that ended in a tail call, where the mappings' records of calls
// leave no doubt about them.
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/cursor.h"
#include "model/crash.h"

/** Inserts them into a thread that has its chains, and returns whether there were any. Their own
 *  chains are left empty. Doing it again adds nothing. */
bool cm_tail_calls_recover(const cm_crash *crash, cm_thread *thread, cm_arena *arena);

/** Writes which frames were inserted, for a cache. */
void cm_tail_calls_write(const cm_thread *thread, cm_buf *out);
/** Inserts them again, into an equal thread that has no chains. Fails if the bytes are damaged. */
bool cm_tail_calls_read(cm_cursor *in, cm_thread *thread, cm_arena *arena);
