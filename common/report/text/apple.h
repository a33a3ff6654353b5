// What the readers of Apple's text and JSON reports share.
#pragma once

#include "report/draft.h"

/** An `.ips` file may hold a report in this form too. */
extern const cm_report_format cm_format_apple;

/** Reads a line such as "3  UIKit  0x1848a70ec -[UIView layout] + 96". */
bool cm_apple_parse_frame(cm_str line, cm_draft_frame *frame);
/** Starts the thread that holds an uncaught exception's own backtrace. Returns its index. */
size_t cm_apple_add_exception_thread(cm_draft *draft);
/** Takes the fault address, and signs of a stack overflow, from a line about the exception. */
void cm_apple_read_detail(cm_draft *draft, cm_str detail);
