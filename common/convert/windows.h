// What PE and PDB files have in common.
#pragma once

#include "base/cursor.h"
#include "convert/conversion.h"

enum { CM_MACHINE_X86 = 0x14c, CM_MACHINE_X64 = 0x8664, CM_MACHINE_ARM64 = 0xaa64 };

typedef struct {
    cm_str name;
    uint32_t size, address, file_size, file_offset;
    bool is_code;
} cm_coff_section;

typedef CM_VEC(cm_coff_section) cm_coff_sections;

void cm_coff_read_sections(cm_str table, cm_coff_sections *sections);
const char *cm_coff_cpu_name(uint16_t machine);
/** From a GUID's 16 bytes, as they lie in a file. */
cm_debug_id cm_coff_debug_id(cm_str guid, uint32_t age);
/** A symbol with its readable name. On x86 that is without "_" and "@12". */
cm_symbol cm_coff_symbol(cm_conversion *conversion, uint16_t machine, cm_str name, uint64_t start);
