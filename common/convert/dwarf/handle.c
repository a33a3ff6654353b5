#include "convert/dwarf/handle.h"

#include <dwarf.h>
#include <stdio.h>

#include "base/memory.h"

enum { NAMES_SECTION = CM_DWARF_SECTION_COUNT + 1, NAME_ROOM = 32 };

// An ELF file whose sections are all empty.
typedef struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[NAMES_SECTION + 1];
    char names[NAMES_SECTION][NAME_ROOM];
} empty_elf;

static void to_file_order(void *items, size_t size, Elf_Type type, unsigned order) {
    Elf_Data data = {.d_buf = items, .d_type = type, .d_size = size, .d_version = EV_CURRENT};
    elf64_xlatetof(&data, &data, order);
}

static void describe(empty_elf *file, const cm_dwarf_sections *sections) {
    unsigned char order = sections->big_endian ? ELFDATA2MSB : ELFDATA2LSB;
    file->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, order, EV_CURRENT},
        .e_type = ET_DYN,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(empty_elf, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = CM_COUNT(file->sections),
        .e_shstrndx = NAMES_SECTION,
    };
    for (cm_dwarf_section section = 0; section < CM_DWARF_CU_INDEX; section++) {
        snprintf(file->names[section + 1], NAME_ROOM, ".debug_%s%s", cm_dwarf_section_name(section),
                 sections->is_split ? ".dwo" : "");
        file->sections[section + 1] =
            (Elf64_Shdr){.sh_name = (section + 1) * NAME_ROOM, .sh_type = SHT_PROGBITS};
    }
    file->sections[NAMES_SECTION] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                                 .sh_offset = offsetof(empty_elf, names),
                                                 .sh_size = sizeof file->names};
    to_file_order(&file->header, sizeof file->header, ELF_T_EHDR, order);
    to_file_order(file->sections, sizeof file->sections, ELF_T_SHDR, order);
}

bool cm_dwarf_handle_init(cm_dwarf_handle *handle, const cm_dwarf_sections *sections) {
    *handle = (cm_dwarf_handle){.sections = *sections, .headers = cm_alloc(1, sizeof(empty_elf))};
    describe(handle->headers, sections);
    handle->elf = elf_memory(handle->headers, sizeof(empty_elf));
    for (cm_dwarf_section section = 0; section < CM_DWARF_CU_INDEX; section++) {
        cm_str *bytes = &handle->sections.bytes[section];
        // libdw trusts that the last string ends.
        bool holds_strings = section == CM_DWARF_STR || section == CM_DWARF_LINE_STR;
        while (holds_strings && bytes->size && bytes->data[bytes->size - 1])
            bytes->size--;
        Elf_Data *data = elf_getdata(elf_getscn(handle->elf, section + 1), NULL);
        if (!data)
            return false;
        data->d_buf = (void *)bytes->data;
        data->d_size = bytes->size;
    }
    handle->dwarf = dwarf_begin_elf(handle->elf, DWARF_C_READ, NULL);
    return handle->dwarf != NULL;
}

void cm_dwarf_handle_deinit(cm_dwarf_handle *handle) {
    dwarf_end(handle->dwarf);
    elf_end(handle->elf);
    free(handle->headers);
    *handle = (cm_dwarf_handle){0};
}

bool cm_dwarf_handle_holds(const cm_dwarf_handle *handle, const Dwarf_Die *die) {
    cm_str info = handle->sections.bytes[CM_DWARF_INFO];
    return (uintptr_t)die->addr - (uintptr_t)info.data < info.size;
}

static Dwarf_Attribute *place_of(cm_die_facts *facts, unsigned code) {
    switch (code) {
    case DW_AT_name:
        return &facts->name;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        return &facts->linkage_name;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
    case DW_AT_call_origin:
        return &facts->origin;
    case DW_AT_external:
        return &facts->external;
    case DW_AT_low_pc:
        return &facts->low_pc;
    case DW_AT_high_pc:
        return &facts->high_pc;
    case DW_AT_ranges:
        return &facts->ranges;
    case DW_AT_decl_file:
        return &facts->decl_file;
    case DW_AT_decl_line:
        return &facts->decl_line;
    case DW_AT_call_file:
        return &facts->call_file;
    case DW_AT_call_line:
        return &facts->call_line;
    case DW_AT_call_all_calls:
    case DW_AT_call_all_tail_calls:
    case DW_AT_GNU_all_call_sites:
    case DW_AT_GNU_all_tail_call_sites:
        return &facts->all_tail_calls;
    case DW_AT_call_tail_call:
    case DW_AT_GNU_tail_call:
        return &facts->tail_call;
    case DW_AT_call_return_pc:
        return &facts->return_pc;
    case DW_AT_call_pc:
        return &facts->call_pc;
    default:
        return NULL;
    }
}

static int keep_attribute(Dwarf_Attribute *attribute, void *facts) {
    Dwarf_Attribute *place = place_of(facts, attribute->code);
    if (place) {
        *place = *attribute;
        if (place->form == DW_FORM_ref_sup4) // libdw 0.188 looks for it in the wrong file.
            place->form = DW_FORM_GNU_ref_alt;
    }
    return DWARF_CB_OK;
}

void cm_die_read(Dwarf_Die *die, cm_die_facts *facts) {
    *facts = (cm_die_facts){0};
    if (dwarf_getattrs(die, keep_attribute, facts, 0) < 0)
        *facts = (cm_die_facts){0};
}

uint64_t cm_attribute_number(Dwarf_Attribute *attribute) {
    Dwarf_Word value;
    return attribute && attribute->code && dwarf_formudata(attribute, &value) == 0 ? value : 0;
}

cm_str cm_attribute_text(Dwarf_Attribute *attribute) {
    return cm_str_of(attribute && attribute->code ? dwarf_formstring(attribute) : NULL);
}
