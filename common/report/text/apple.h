// What the readers of Apple's reports, and of the formats that imitate them, share.
#pragma once

#include "report/text/format.h"

/** Reads a line such as "3  UIKit  0x1848a70ec -[UIView layout] + 96". */
cm_row_fit cm_apple_parse_row(cm_str text, cm_row *row);
/** Reads the part of a row that follows its number. Returns the address's column, or SIZE_MAX. */
size_t cm_apple_parse_frame(cm_str text, cm_draft_frame *frame);
/** Call it last. It drops names that are only the nearest export, and finds the system's images. */
void cm_apple_check_frames(cm_draft *draft);
/** Starts the thread that holds an uncaught exception's own backtrace. Returns its index. */
size_t cm_apple_add_exception_thread(cm_draft *draft);
/** Takes the fault address, and signs of a stack overflow, from a line about the exception. */
void cm_apple_read_detail(cm_draft *draft, cm_str detail);
