// Where a JSON value ends, found without parsing it.
#pragma once

#include "base/str.h"

/** The size of the object or array that starts the text. It is 0 if that is cut short, if a line
 *  ends inside a string, or if a bracket opens where no value may start. */
size_t cm_json_extent(cm_str text);
