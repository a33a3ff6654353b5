#include "convert/swift_shim.h"

#ifdef CM_HAVE_SWIFT_SOURCES
#include <cstring>
#include <swift/Demangling/Demangle.h>

char *cm_swift_demangle_built_in(const char *name) {
    auto options = swift::Demangle::DemangleOptions::SimplifiedUIDemangleOptions();
    return strdup(swift::Demangle::demangleSymbolAsString(llvm::StringRef(name), options).c_str());
}
#else
char *cm_swift_demangle_built_in(const char *) { return nullptr; }
#endif
