// What the other folders call to read text reports.
#pragma once

#include "report/text/find.h"

/** Reads the text's first report. If it holds more, the crash is marked as truncated. */
cm_report_read_function cm_text_read;
/** The text's reports, each of which cm_text_read gives an id of its own. */
cm_found_reports cm_text_split(cm_str text, cm_arena *arena);
/** Fails, and names the formats and the line that came nearest to one. */
bool cm_text_refuse(cm_str text, cm_error *err);
