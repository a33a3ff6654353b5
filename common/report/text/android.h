// What the readers of Android's text and protobuf tombstones share.
#pragma once

#include "report/draft.h"

/** Adds a frame at `pc` in the mapping `path`. The unwinder has already moved it into its call. */
void cm_android_add_frame(cm_draft *draft, uint64_t pc, cm_str path, cm_str function,
                          cm_str build_id);
/** Takes the system's explanation of the crash, such as "null pointer dereference". */
void cm_android_add_cause(cm_draft *draft, cm_str cause);
