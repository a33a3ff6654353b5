// LLVM's demanglers, for C. Each returns text for `free`, or NULL.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

char *cm_llvm_demangle_itanium(const char *name);
char *cm_llvm_demangle_msvc(const char *name);

#ifdef __cplusplus
}
#endif
