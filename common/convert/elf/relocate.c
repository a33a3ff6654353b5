#include "convert/elf/relocate.h"

// DWARF needs only the relocations that store an address. The others locate variables.
static const struct {
    uint16_t machine;
    uint32_t of_4_bytes, of_8_bytes;
} kinds[] = {
    {EM_X86_64, R_X86_64_32, R_X86_64_64},
    {EM_AARCH64, R_AARCH64_ABS32, R_AARCH64_ABS64},
    {EM_386, R_386_32, UINT32_MAX},
    {EM_ARM, R_ARM_ABS32, UINT32_MAX},
    {EM_PPC64, R_PPC64_ADDR32, R_PPC64_ADDR64},
    {EM_S390, R_390_32, R_390_64},
};

static bool read_entry(Elf_Data *entries, int index, bool has_addend, GElf_Rela *entry) {
    GElf_Rel plain;
    if (has_addend)
        return gelf_getrela(entries, index, entry) != NULL;
    if (!gelf_getrel(entries, index, &plain))
        return false;
    *entry = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static void apply(const cm_elf *file, const cm_elf_section *table, size_t kind, cm_buf *content) {
    Elf_Data *entries = elf_getdata(table->handle, NULL);
    Elf_Data *symbols = elf_getdata(elf_getscn(file->elf, table->header.sh_link), NULL);
    bool has_addend = table->header.sh_type == SHT_RELA, big_endian = cm_elf_is_big_endian(file);
    GElf_Rela entry;
    for (int i = 0; read_entry(entries, i, has_addend, &entry); i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info);
        size_t width = type == kinds[kind].of_4_bytes ? 4 : type == kinds[kind].of_8_bytes ? 8 : 0;
        cm_cursor place = cm_cursor_at(cm_buf_str(content), entry.r_offset);
        place.big_endian = big_endian;
        uint64_t stored = cm_cursor_uint(&place, width);
        GElf_Sym symbol;
        if (place.failed || !gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
            continue;
        uint64_t value =
            cm_elf_symbol_address(file, &symbol) + (has_addend ? (uint64_t)entry.r_addend : stored);
        for (size_t byte = 0; byte < width; byte++, value >>= 8)
            content->data[entry.r_offset + (big_endian ? width - 1 - byte : byte)] = (char)value;
    }
}

bool cm_elf_relocate(const cm_elf *file, const cm_elf_section *section, cm_buf *content,
                     cm_error *err) {
    size_t kind = 0;
    while (kind < CM_COUNT(kinds) && kinds[kind].machine != file->header.e_machine)
        kind++;
    if (kind == CM_COUNT(kinds))
        return cm_fail(err, CM_MALFORMED, "kernel modules for ELF machine %u are not supported",
                       file->header.e_machine);
    for (size_t i = 0; i < file->section_count; i++) {
        const cm_elf_section *table = &file->sections[i];
        if ((table->header.sh_type == SHT_RELA || table->header.sh_type == SHT_REL) &&
            table->header.sh_info == (size_t)(section - file->sections))
            apply(file, table, kind, content);
    }
    return true;
}
