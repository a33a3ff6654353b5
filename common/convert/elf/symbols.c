#include "convert/elf/readers.h"

#include "base/inflate.h"
#include "demangle/demangle.h"

enum { MOST_MINI_DEBUG_INFO_BYTES = 1 << 30 };

static bool is_function(const GElf_Sym *symbol, cm_str name) {
    int type = GELF_ST_TYPE(symbol->st_info);
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS || !name.size)
        return false;
    if (type == STT_FUNC || type == STT_GNU_IFUNC)
        return true;
    // Assembly often gives no type. Labels and ARM's mapping symbols have no size.
    return type == STT_NOTYPE && symbol->st_size && name.data[0] != '$' && name.data[0] != '.';
}

static void read_table(cm_conversion *conversion, const cm_elf *file, const cm_elf_section *table,
                       const cm_code_map *code) {
    Elf_Data *entries = elf_getdata(table->handle, NULL);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(entries, i, &entry); i++) {
        cm_str name = cm_str_of(elf_strptr(file->elf, table->header.sh_link, entry.st_name));
        uint64_t address = cm_elf_symbol_address(file, &entry);
        if (file->header.e_machine == EM_ARM)
            address &= ~(uint64_t)1;
        if (cm_str_is(name, "_text") && entry.st_shndx != SHN_UNDEF)
            conversion->builder.layout.kernel_text = entry.st_value;
        if (!is_function(&entry, name) || !cm_code_map_find(code, address) ||
            entry.st_size > UINT32_MAX)
            continue;
        name.size = cm_str_find(name, "@"); // Its version.
        cm_builder_add_symbol(
            &conversion->builder,
            (cm_symbol){.start = address - code->base,
                        .size = (uint32_t)entry.st_size,
                        .name = cm_conversion_name(conversion, name),
                        .rank = GELF_ST_BIND(entry.st_info) != STB_LOCAL,
                        .may_be_alias = !cm_is_mangled(name),
                        .is_resolver = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC});
    }
}

static void read_tables(cm_conversion *conversion, const cm_elf *file, const cm_code_map *code) {
    for (size_t i = 0; i < file->section_count; i++) {
        const cm_elf_section *section = &file->sections[i];
        if (section->header.sh_type == SHT_SYMTAB || section->header.sh_type == SHT_DYNSYM)
            read_table(conversion, file, section, code);
    }
}

void cm_elf_read_symbols(cm_conversion *conversion, const cm_elf *file, const cm_code_map *code) {
    read_tables(conversion, file, code);
    cm_str packed = cm_elf_raw_bytes(file, cm_elf_find(file, ".gnu_debugdata"));
    if (!packed.size)
        return;
    CM_SCOPED(cm_buf) bytes = {0};
    CM_SCOPED(cm_elf) inner = {0};
    cm_error err;
    if (cm_inflate(packed, MOST_MINI_DEBUG_INFO_BYTES, &bytes, &err) &&
        cm_elf_init(&inner, cm_buf_str(&bytes), &err))
        read_tables(conversion, &inner, code);
    else
        cm_conversion_lacks(conversion, 1, "its MiniDebugInfo is unreadable: %s", err.text);
}
