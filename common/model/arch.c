#include "model/arch.h"

#include "base/memory.h"

cm_arch cm_arch_parse(cm_str name) {
    static const struct {
        const char *prefix;
        cm_arch arch;
    } spellings[] = {
        {"x86_64", CM_ARCH_X86_64}, {"x86-64", CM_ARCH_X86_64}, {"amd64", CM_ARCH_X86_64},
        {"x64", CM_ARCH_X86_64},    {"x86", CM_ARCH_X86},       {"i386", CM_ARCH_X86},
        {"i686", CM_ARCH_X86},      {"arm64", CM_ARCH_ARM64},   {"arm-64", CM_ARCH_ARM64},
        {"aarch64", CM_ARCH_ARM64}, {"arm", CM_ARCH_ARM},       {"thumb", CM_ARCH_ARM},
    };
    name = cm_str_trim(name);
    for (size_t i = 0; i < CM_COUNT(spellings); i++)
        if (cm_str_is_nocase(cm_str_head(name, strlen(spellings[i].prefix)), spellings[i].prefix))
            return spellings[i].arch;
    return CM_ARCH_UNKNOWN;
}

const char *cm_arch_name(cm_arch arch) {
    static const char *const names[] = {"unknown", "x86", "x86_64", "arm", "arm64"};
    return names[arch];
}
