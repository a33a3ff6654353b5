// LLVM's and Swift's demanglers, for C. Each returns text for `free`, or NULL.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

char *cm_llvm_demangle_itanium(const char *name);
char *cm_llvm_demangle_msvc(const char *name);
/** A name that it does not know comes back as it is. */
char *cm_swift_demangle_built_in(const char *name);

#ifdef __cplusplus
}
#endif
