// An ELF file's DWARF sections, inflated. A kernel module is not linked, so the addresses and
// offsets in its sections are filled in here too.
#include "base/inflate.h"
#include "convert/elf/readers.h"

enum { MOST_INFLATION = 4096 };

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
    for (int i = 0; content->data && read_entry(entries, i, has_addend, &entry); i++) {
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

// `content` is a copy of the section.
static bool relocate(const cm_elf *file, const cm_elf_section *section, cm_buf *content,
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

// libelf 0.188 does not know zstd.
static bool inflate_section(const cm_elf *file, const cm_elf_section *section, cm_buf *out,
                            cm_error *err) {
    cm_cursor in = {.rest = cm_elf_raw_bytes(file, section), .big_endian = true};
    uint64_t size;
    if (cm_str_eat(&in.rest, "ZLIB")) {
        size = cm_cursor_u64(&in);
    } else {
        size_t word = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
        in.big_endian = cm_elf_is_big_endian(file);
        cm_cursor_take(&in, word); // The method, which the data tells too.
        size = cm_cursor_uint(&in, word);
        cm_cursor_take(&in, word);
    }
    if (size / MOST_INFLATION <= in.rest.size)
        cm_buf_room(out, size + 1);
    return cm_inflate(in.rest, CM_MIN(size, SIZE_MAX / 2), out, err) ||
           cm_fail_in(err, "section %.*s", CM_STR_ARG(section->name));
}

static bool read_content(cm_elf *file, const cm_elf_section *section, cm_str *content,
                         cm_error *err) {
    *content = cm_elf_raw_bytes(file, section);
    bool is_packed = (section->header.sh_flags & SHF_COMPRESSED) ||
                     (cm_str_starts(section->name, ".z") && cm_str_starts(*content, "ZLIB"));
    bool is_unlinked = file->header.e_type == ET_REL && file->code.ranges.count;
    if (!is_packed && !is_unlinked)
        return true;
    cm_buf copy = {0};
    bool ok = !is_packed || inflate_section(file, section, &copy, err);
    if (!is_packed)
        cm_buf_add_str(&copy, *content);
    CM_VEC_PUSH(&file->owned, copy.data);
    *content = cm_buf_str(&copy);
    return ok && (!is_unlinked || relocate(file, section, &copy, err));
}

bool cm_elf_read_dwarf(cm_elf *file, cm_dwarf_sections *sections, cm_error *err) {
    *sections = (cm_dwarf_sections){.big_endian = cm_elf_is_big_endian(file)};
    for (size_t i = 0; i < file->section_count; i++) {
        const cm_elf_section *section = &file->sections[i];
        cm_dwarf_section kind = cm_dwarf_section_by_name(section->name);
        if (kind == CM_DWARF_SECTION_COUNT || !cm_elf_raw_bytes(file, section).size)
            continue;
        // Of several sections with one name, the last holds the code and the others hold types.
        if (!read_content(file, section, &sections->bytes[kind], err))
            return false;
    }
    return true;
}
