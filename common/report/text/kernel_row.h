// One row of a Linux kernel's trace, as any of its architectures prints it.
#pragma once

#include "report/text/row.h"

/** The faulting frame's row is `exact`. "Call Trace:" counts as a row with an empty frame, because
 *  it shows where a log's prefix ends, and a bare name does not. */
cm_row_fit cm_kernel_parse_row(cm_str text, cm_row *row);
/** Without "kernel: <4>[   9.104][  T12] ", or any part of that. */
cm_str cm_kernel_without_stamp(cm_str line);
/** Finds "name+0x1a/0x90". Empty if there is none. */
cm_str cm_kernel_find_symbol(cm_str line);
