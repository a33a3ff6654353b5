#include "convert/demangle_shim.h"

#include <llvm/Demangle/Demangle.h>

char *cm_llvm_demangle_itanium(const char *name) { return llvm::itaniumDemangle(name); }

char *cm_llvm_demangle_msvc(const char *name) {
    // What is left reads like an Itanium name: the qualified name and its parameters.
    auto flags = static_cast<llvm::MSDemangleFlags>( // NOLINT(*EnumCastOutOfRange)
        llvm::MSDF_NoAccessSpecifier | llvm::MSDF_NoCallingConvention | llvm::MSDF_NoReturnType |
        llvm::MSDF_NoMemberType);
    return llvm::microsoftDemangle(name, nullptr, nullptr, flags);
}
