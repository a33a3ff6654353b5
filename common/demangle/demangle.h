// Turns the linker's names into the ones that people write. libiberty reads Rust and most C++, LLVM
// reads MSVC's names and the newest C++, and the Swift project's demangler reads Swift. The last
// two are C++, behind shims.h. Names come from reports too, so each demangler runs under a bound on
// its input and its output.
#pragma once

#include "base/buf.h"

/** Whether the name is spelled as one of the schemes that we read. */
bool cm_is_mangled(cm_str name);

/** Appends the readable form of a C++ (Itanium or MSVC), Rust or Swift name. A name that is not
 * mangled, or that is too deep or too long to expand, is appended as it is, and the result is
 * false. Any thread with a stack of 8 MiB may call. */
bool cm_demangle(cm_str name, cm_buf *out);
