// The Swift project's demangler, for C.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/** Returns text for `free`, or NULL. A name that it does not know comes back as it is. */
char *cm_swift_demangle_built_in(const char *name);

#ifdef __cplusplus
}
#endif
