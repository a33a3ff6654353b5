// The table of report formats. Only formats.c names them all, so a new one is a file and an entry
// there. "Plain" means a format that is not JSON: a dump, a protobuf message or text.
#pragma once

#include "report/format.h"

/** Tells the format by the content, and reads it. The bytes must be unpacked already. */
cm_report_read_function cm_formats_read;
/** The same for the plain formats only. */
cm_report_read_function cm_formats_read_plain;
/** Whether the bytes are one report of a plain format. */
bool cm_formats_probe_plain(cm_str bytes);
/** Whether the bytes are text, and no binary format that may look like it. */
bool cm_formats_is_text(cm_str bytes);
