// An ELF file's sections, ids and layout.
#pragma once

#include <gelf.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/file.h"
#include "convert/code_map.h"
#include "model/id.h"

typedef struct {
    Elf_Scn *handle;
    GElf_Shdr header; // In a file that is not linked yet, `sh_addr` is where we laid it out.
    cm_str name;
} cm_elf_section;

/** All zero is closed. */
typedef struct {
    cm_file loaded; // Where it was opened by path.
    cm_str bytes;
    Elf *elf;
    GElf_Ehdr header;
    cm_elf_section *sections; // By their index in the file.
    size_t section_count;
    cm_id build_id;
    cm_code_map code;
    CM_VEC(void *) owned;
} cm_elf;

/** Borrows `bytes`. Call cm_elf_deinit after a failure too. */
bool cm_elf_init(cm_elf *file, cm_str bytes, cm_error *err);
/** Closes what `file` held, and opens a regular file. Leaves it closed on failure. */
bool cm_elf_open(cm_elf *file, const char *path);
void cm_elf_deinit(cm_elf *file);

static inline bool cm_elf_is_big_endian(const cm_elf *file) {
    return file->header.e_ident[EI_DATA] == ELFDATA2MSB;
}

/** The first section of that name that has content, or NULL. */
const cm_elf_section *cm_elf_find(const cm_elf *file, const char *name);
/** The bytes as they lie in the file. Empty for NULL. */
cm_str cm_elf_raw_bytes(const cm_elf *file, const cm_elf_section *section);
/** The name that the library gives itself, or empty. */
cm_str cm_elf_soname(const cm_elf *file);
/** Where a symbol is in memory. */
uint64_t cm_elf_symbol_address(const cm_elf *file, const GElf_Sym *symbol);
