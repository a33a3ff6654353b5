#include "convert/elf/file.h"

#include <sys/stat.h>

enum { PAGE_SIZE = 4096 };

static bool is_code(const GElf_Shdr *header) {
    return (header->sh_flags & SHF_ALLOC) && (header->sh_flags & SHF_EXECINSTR);
}

static bool read_sections(cm_elf *file, cm_error *err) {
    size_t count, names;
    // libelf reads a table that lies past the end as an empty one.
    if (elf_getshdrnum(file->elf, &count) != 0 || elf_getshdrstrndx(file->elf, &names) != 0 ||
        (file->header.e_shnum && !count))
        return cm_fail(err, CM_MALFORMED, "the ELF section table is unreadable; is it cut short?");
    file->sections = cm_alloc(count, sizeof *file->sections);
    for (; file->section_count < count; file->section_count++) {
        cm_elf_section *section = &file->sections[file->section_count];
        section->handle = elf_getscn(file->elf, file->section_count);
        if (!gelf_getshdr(section->handle, &section->header))
            return cm_fail(err, CM_MALFORMED, "damaged ELF section table: %s", elf_errmsg(-1));
        section->name = cm_str_of(elf_strptr(file->elf, names, section->header.sh_name));
        if (section->header.sh_type != SHT_NOBITS && section->header.sh_type != SHT_NULL &&
            cm_elf_raw_bytes(file, section).size != section->header.sh_size)
            return cm_fail(err, CM_MALFORMED, "the ELF file is cut short in section %.*s",
                           CM_STR_ARG(section->name));
    }
    return true;
}

static void read_notes(cm_elf *file, uint64_t offset, uint64_t size, uint64_t alignment) {
    cm_cursor notes = {.rest = cm_str_slice(file->bytes, offset, size),
                       .big_endian = cm_elf_is_big_endian(file)};
    uint64_t mask = alignment == 8 ? 7 : 3;
    while (notes.rest.size && !file->build_id.hex[0]) {
        uint64_t owner_size = cm_cursor_u32(&notes), body_size = cm_cursor_u32(&notes);
        uint32_t type = cm_cursor_u32(&notes);
        cm_str owner = cm_cursor_take(&notes, owner_size);
        cm_cursor_take(&notes, -(owner_size + 12) & mask);
        cm_str body = cm_cursor_take(&notes, body_size);
        if (type == NT_GNU_BUILD_ID && cm_str_equal(owner, (cm_str){"GNU", 4}))
            file->build_id = cm_id_from_bytes(body);
        cm_cursor_take(&notes, -body_size & mask);
    }
}

// As the kernel loads a module: its code in section order, and then the code that it frees later.
static void lay_out(cm_elf *file) {
    uint64_t next = 0;
    for (int pass = 0; pass < 3; pass++) {
        for (size_t i = 0; i < file->section_count; i++) {
            GElf_Shdr *header = &file->sections[i].header;
            int turn = is_code(header) ? cm_str_starts(file->sections[i].name, ".init") : 2;
            if (turn != pass || !(header->sh_flags & SHF_ALLOC))
                continue;
            header->sh_addr = next + (-next & (CM_MAX(header->sh_addralign, 1) - 1));
            next = header->sh_addr + header->sh_size;
        }
    }
}

static void read_segments(cm_elf *file) {
    size_t count = 0;
    elf_getphdrnum(file->elf, &count);
    bool has_code = file->code.ranges.count > 0;
    uint64_t lowest = UINT64_MAX;
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(file->elf, (int)i, &segment); i++) {
        if (segment.p_type == PT_NOTE)
            read_notes(file, segment.p_offset, segment.p_filesz, segment.p_align);
        // An x86 kernel links its per-CPU data at 0, far below the image, and lists it later.
        bool is_stray = lowest != UINT64_MAX && lowest >> 63 && !(segment.p_vaddr >> 63);
        if (segment.p_type != PT_LOAD || is_stray)
            continue;
        lowest = CM_MIN(lowest, segment.p_vaddr);
        if (!has_code && (segment.p_flags & PF_X))
            cm_code_map_add(&file->code, segment.p_vaddr, segment.p_memsz);
    }
    file->code.base = lowest == UINT64_MAX ? 0 : lowest / PAGE_SIZE * PAGE_SIZE;
}

bool cm_elf_init(cm_elf *file, cm_str bytes, cm_error *err) {
    elf_version(EV_CURRENT);
    file->bytes = bytes;
    file->elf = elf_memory((char *)bytes.data, bytes.size);
    if (!gelf_getehdr(file->elf, &file->header))
        return cm_fail(err, CM_MALFORMED, "the ELF header is damaged or cut short");
    if (!read_sections(file, err))
        return false;
    if (file->header.e_type == ET_REL)
        lay_out(file);
    for (size_t i = 0; i < file->section_count; i++) {
        const GElf_Shdr *header = &file->sections[i].header;
        if (header->sh_type == SHT_NOTE)
            read_notes(file, header->sh_offset, header->sh_size, header->sh_addralign);
        if (is_code(header))
            cm_code_map_add(&file->code, header->sh_addr, header->sh_size);
    }
    read_segments(file);
    cm_code_map_sort(&file->code);
    return true;
}

bool cm_elf_open(cm_elf *file, const char *path) {
    cm_elf_deinit(file);
    cm_error ignored;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        cm_file_load(&file->loaded, path, &ignored) &&
        cm_elf_init(file, file->loaded.bytes, &ignored))
        return true;
    cm_elf_deinit(file);
    return false;
}

void cm_elf_deinit(cm_elf *file) {
    elf_end(file->elf);
    for (size_t i = 0; i < file->owned.count; i++)
        free(file->owned.items[i]);
    free((void *)file->owned.items);
    free(file->sections);
    cm_code_map_deinit(&file->code);
    cm_file_deinit(&file->loaded);
    *file = (cm_elf){0};
}

const cm_elf_section *cm_elf_find(const cm_elf *file, const char *name) {
    for (size_t i = 0; i < file->section_count; i++)
        if (cm_str_is(file->sections[i].name, name) &&
            cm_elf_raw_bytes(file, &file->sections[i]).size)
            return &file->sections[i];
    return NULL;
}

cm_str cm_elf_raw_bytes(const cm_elf *file, const cm_elf_section *section) {
    if (!section || section->header.sh_type == SHT_NOBITS)
        return (cm_str){0};
    return cm_str_slice(file->bytes, section->header.sh_offset, section->header.sh_size);
}

cm_str cm_elf_soname(const cm_elf *file) {
    const cm_elf_section *section = cm_elf_find(file, ".dynamic");
    Elf_Data *entries = section ? elf_getdata(section->handle, NULL) : NULL;
    GElf_Dyn entry;
    for (int i = 0; entries && gelf_getdyn(entries, i, &entry); i++)
        if (entry.d_tag == DT_SONAME)
            return cm_str_of(elf_strptr(file->elf, section->header.sh_link, entry.d_un.d_val));
    return (cm_str){0};
}

uint64_t cm_elf_symbol_address(const cm_elf *file, const GElf_Sym *symbol) {
    bool is_relative = file->header.e_type == ET_REL && symbol->st_shndx < file->section_count;
    return symbol->st_value + (is_relative ? file->sections[symbol->st_shndx].header.sh_addr : 0);
}
