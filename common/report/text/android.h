// What the readers of Android's text and protobuf tombstones share.
#pragma once

#include "report/text/format.h"

/** A frame at `pc` in the mapping `path`. The unwinder has already moved it into its call. */
cm_draft_frame cm_android_frame(uint64_t pc, cm_str path, cm_str build_id);
/** A library that is mapped straight from its APK is spelled "base.apk!libone.so". This gives it a
 *  path that ends with its own name. */
void cm_android_name_library(cm_arena *arena, cm_draft_frame *frame);
/** Takes the system's explanation of the crash, such as "null pointer dereference". */
void cm_android_add_cause(cm_draft *draft, cm_str cause);
/** Reads a native frame's row, as Android and the tools around it print one. */
cm_row_fit cm_android_parse_row(cm_str text, cm_row *row);
