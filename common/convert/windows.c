#include "convert/windows.h"

#include <stdio.h>

#include "demangle/demangle.h"

void cm_coff_read_sections(cm_str table, cm_coff_sections *sections) {
    enum { HEADER_SIZE = 40, EXECUTABLE = 0x20000000 };
    for (cm_cursor in = cm_cursor_over(table); in.rest.size >= HEADER_SIZE;) {
        cm_coff_section section = {.name = cm_cursor_take(&in, 8)};
        section.name.size = strnlen(section.name.data, section.name.size);
        section.size = cm_cursor_u32(&in);
        section.address = cm_cursor_u32(&in);
        section.file_size = cm_cursor_u32(&in);
        section.file_offset = cm_cursor_u32(&in);
        cm_cursor_take(&in, 12);
        section.is_code = cm_cursor_u32(&in) & EXECUTABLE;
        CM_VEC_PUSH(sections, section);
    }
}

const char *cm_coff_cpu_name(uint16_t machine) {
    enum { ARM = 0x1c4 };
    return machine == CM_MACHINE_X86     ? "x86"
           : machine == CM_MACHINE_X64   ? "x86_64"
           : machine == CM_MACHINE_ARM64 ? "arm64"
           : machine == ARM              ? "arm"
                                         : "unknown";
}

cm_debug_id cm_coff_debug_id(cm_str guid, uint32_t age) {
    cm_id bytes = cm_id_from_bytes(guid);
    if (!bytes.hex[0])
        return (cm_debug_id){0};
    cm_debug_id id = cm_debug_id_from_build_id(&bytes); // The same fields are swapped.
    snprintf(id.hex + 32, sizeof id.hex - 32, "%x", age);
    return id;
}

cm_symbol cm_coff_symbol(cm_conversion *conversion, uint16_t machine, cm_str name, uint64_t start) {
    if (machine == CM_MACHINE_X86 && (cm_str_eat(&name, "_") || cm_str_eat(&name, "@")))
        name.size = cm_str_find(name, "@");
    return (cm_symbol){.start = start,
                       .name = cm_conversion_name(conversion, name),
                       .may_be_alias = !cm_is_mangled(name)};
}
