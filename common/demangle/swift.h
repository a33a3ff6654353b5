#pragma once

#include "base/str.h"

bool cm_is_swift_name(cm_str name);
/** The short form that Xcode shows, for `free`, or NULL. Any thread may call. */
char *cm_swift_demangle(const char *name);
