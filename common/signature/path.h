// The bare path of a C, C++, Rust, Go or Swift function: its scopes and its name.
#pragma once

#include "base/buf.h"

/** Appends the path, in the letter case that it has. */
void cm_add_function_path(cm_str function, cm_buf *out);
