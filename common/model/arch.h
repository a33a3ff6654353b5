#pragma once

#include "base/str.h"

/** The CPUs whose addresses need different handling. Mapping files store the name, not the number.
 */
typedef enum {
    CM_ARCH_UNKNOWN,
    CM_ARCH_X86,
    CM_ARCH_X86_64,
    CM_ARCH_ARM,
    CM_ARCH_ARM64,
} cm_arch;

/** Accepts each platform's spellings, such as "amd64", "aarch64" and "armeabi-v7a". */
cm_arch cm_arch_parse(cm_str name);
const char *cm_arch_name(cm_arch arch);
