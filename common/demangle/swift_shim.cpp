#include "demangle/shims.h"

#include <cstring>
#include <swift/Demangling/Demangle.h>

// Back references share nodes, so the printer may visit far more of them than the name has bytes.
static bool is_within(swift::Demangle::NodePointer node, size_t &visits) {
    if (!visits)
        return false;
    visits--;
    for (auto *child : *node)
        if (child && !is_within(child, visits))
            return false;
    return true;
}

char *cm_swift_demangle_built_in(const char *name) {
    size_t visits = 20000;
    swift::Demangle::Context context;
    auto *root = context.demangleSymbolAsNode(llvm::StringRef(name));
    if (!root || !is_within(root, visits))
        return nullptr;
    auto options = swift::Demangle::DemangleOptions::SimplifiedUIDemangleOptions();
    return strdup(swift::Demangle::nodeToString(root, options).c_str());
}
