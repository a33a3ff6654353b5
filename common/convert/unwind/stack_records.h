// Breakpad's STACK CFI and STACK WIN records.
#pragma once

#include "symmap/unwind_writer.h"

/** Reads those among a symbol file's lines. Returns how many could not be read. */
size_t cm_stack_records_read(cm_str text, cm_arch arch, cm_unwind_builder *builder);
