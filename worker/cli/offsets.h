// Answering `lookup`: the function, file and line at each offset that a user gives.
#pragma once

#include "symmap/reader.h"

/** Prints the answer for one hex offset, or a refusal that names `source` and `line`. */
bool cm_look_up_offset(cm_symmap *map, bool as_json, cm_str text, const char *source, size_t line);
/** Answers each line of stdin as it comes, so that another program can wait for each answer.
 * Returns false if it refused any. */
bool cm_look_up_stdin(cm_symmap *map, bool as_json);
