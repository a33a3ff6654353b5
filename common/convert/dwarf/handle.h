// libdw over sections that we gathered. It never sees the real file, so it reads Mach-O and PE
// sections too, and it opens no path that a file names.
#pragma once

#include <elfutils/libdw.h>

#include "convert/dwarf/sections.h"

typedef struct {
    cm_dwarf_sections sections;
    Dwarf *dwarf;
    Elf *elf;
    void *headers;
} cm_dwarf_handle;

/** Needs elf_version to have been called. Borrows the sections' bytes. Call cm_dwarf_handle_deinit
 * after a failure too. */
bool cm_dwarf_handle_init(cm_dwarf_handle *handle, const cm_dwarf_sections *sections);
void cm_dwarf_handle_deinit(cm_dwarf_handle *handle);
bool cm_dwarf_handle_holds(const cm_dwarf_handle *handle, const Dwarf_Die *die);

/** The attributes that we read. One that an entry lacks has a `code` of 0. */
typedef struct {
    Dwarf_Attribute name, linkage_name, origin, external;
    Dwarf_Attribute low_pc, high_pc, ranges;
    Dwarf_Attribute decl_file, decl_line, call_file, call_line;
    Dwarf_Attribute all_tail_calls, tail_call, return_pc, call_pc;
} cm_die_facts;

void cm_die_read(Dwarf_Die *die, cm_die_facts *facts);
/** 0 for an attribute that is absent or unreadable. */
uint64_t cm_attribute_number(Dwarf_Attribute *attribute);
/** Empty for an attribute that is absent or unreadable. */
cm_str cm_attribute_text(Dwarf_Attribute *attribute);
