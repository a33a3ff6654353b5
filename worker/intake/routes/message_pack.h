#pragma once

#include "base/cursor.h"
#include "base/json_out.h"

/** Reads one value from a big-endian cursor. Of one that is cut or damaged it gives what came
 *  before the fault, which may be NULL. The caller owns it. Each value takes one from `room`. */
json_t *cm_message_pack_read(cm_cursor *in, size_t *room);
