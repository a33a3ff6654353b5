// A report on its way to the input topic, for `send` and `serve`.
#pragma once

#include "queue/message.h"
#include "report/report.h"

/** What the report leaves out comes from `defaults`. With no id or time in either, the id is made
 *  up and the time is now. Those live in the arena. */
bool cm_raw_report_init(cm_raw_report *raw_report, const cm_report *report,
                        const cm_origin *defaults, cm_arena *arena, cm_error *err);
