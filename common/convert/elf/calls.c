#include "convert/elf/readers.h"

#include "convert/unwind/calls.h"

enum { MOST_VERSIONS = 4096 };

// The dynamic symbols, and which of them belong to the C library.
typedef struct {
    Elf_Data *entries, *versions;
    size_t names;
    bool is_of_c_library[MOST_VERSIONS];
} symbols;

static void read_needed_versions(const cm_elf *file, const cm_elf_section *section, symbols *out) {
    Elf_Data *data = elf_getdata(section->handle, NULL);
    GElf_Verneed library = {.vn_next = 1};
    size_t left = MOST_VERSIONS;
    for (uint32_t at = 0; left && library.vn_next && gelf_getverneed(data, (int)at, &library);
         at += library.vn_next, left -= left > 0) {
        cm_str name = cm_str_of(elf_strptr(file->elf, section->header.sh_link, library.vn_file));
        bool is_c = cm_str_starts(name, "libc.so") || cm_str_starts(name, "libm.so") ||
                    cm_str_starts(name, "libpthread.so");
        GElf_Vernaux version = {.vna_next = 1};
        for (uint32_t next = at + library.vn_aux;
             left && version.vna_next && gelf_getvernaux(data, (int)next, &version);
             next += version.vna_next, left--)
            out->is_of_c_library[version.vna_other % MOST_VERSIONS] = is_c;
    }
}

static void find_symbols(const cm_elf *file, symbols *out) {
    const cm_elf_section *table = cm_elf_find(file, ".dynsym"),
                         *versions = cm_elf_find(file, ".gnu.version"),
                         *needed = cm_elf_find(file, ".gnu.version_r");
    out->entries = table ? elf_getdata(table->handle, NULL) : NULL;
    out->names = table ? table->header.sh_link : 0;
    out->versions = versions ? elf_getdata(versions->handle, NULL) : NULL;
    if (needed)
        read_needed_versions(file, needed, out);
}

static cm_import_slot slot_of(const cm_elf *file, const symbols *known, int index,
                              cm_linked_image *image) {
    GElf_Sym symbol;
    GElf_Versym version = 0;
    if (!gelf_getsym(known->entries, index, &symbol) ||
        (GELF_ST_TYPE(symbol.st_info) != STT_FUNC && GELF_ST_TYPE(symbol.st_info) != STT_NOTYPE))
        return (cm_import_slot){CM_REACHES_POINTER, 0};
    if (symbol.st_shndx != SHN_UNDEF)
        return (cm_import_slot){CM_REACHES_EXPORT, symbol.st_value};
    gelf_getversym(known->versions, index, &version);
    cm_str name = cm_str_of(elf_strptr(file->elf, known->names, symbol.st_name));
    uint16_t reaches = cm_import_reaches(name, known->is_of_c_library[version % MOST_VERSIONS]);
    // A program at a fixed address gives an import an address of its own, if it needs one.
    image->kept_imports |= symbol.st_value ? reaches : 0;
    return (cm_import_slot){reaches, 0};
}

// Rust calls even its own functions through the GOT. Any other word may change as a program runs.
static void read_slots(const cm_elf *file, const cm_elf_section *section, const symbols *known,
                       cm_linked_image *image) {
    const cm_elf_section *got = cm_elf_find(file, ".got");
    Elf_Data *data = section ? elf_getdata(section->handle, NULL) : NULL;
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(data, i, &entry); i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info);
        int symbol = (int)GELF_R_SYM(entry.r_info);
        if (type == R_X86_64_64)
            image->kept_imports |= slot_of(file, known, symbol, image).reaches;
        else if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
                 type == R_AARCH64_JUMP_SLOT)
            cm_linked_image_add_slot(image, entry.r_offset, slot_of(file, known, symbol, image));
        else if (type == R_X86_64_RELATIVE && got &&
                 entry.r_offset - got->header.sh_addr < got->header.sh_size)
            cm_linked_image_add_slot(image, entry.r_offset,
                                     (cm_import_slot){0, (uint64_t)entry.r_addend});
    }
}

void cm_elf_read_calls(const cm_elf *file, cm_arch arch, cm_unwind_builder *builder) {
    CM_SCOPED(cm_linked_image) image = {arch, file->code.base, .entry = file->header.e_entry};
    for (size_t i = 0; i < file->section_count; i++) {
        const GElf_Shdr *header = &file->sections[i].header;
        if (header->sh_flags & SHF_ALLOC && header->sh_type != SHT_NOBITS)
            CM_VEC_PUSH(&image.sections,
                        (cm_loaded_section){header->sh_addr,
                                            cm_elf_raw_bytes(file, &file->sections[i]),
                                            header->sh_flags & SHF_EXECINSTR});
    }
    symbols known = {0};
    find_symbols(file, &known);
    // A program that imports nothing never calls a library by name, and a kernel leaves no dumps.
    if (!known.entries)
        return;
    read_slots(file, cm_elf_find(file, ".rela.dyn"), &known, &image);
    read_slots(file, cm_elf_find(file, ".rela.plt"), &known, &image);
    cm_calls_read(&image, builder);
}
