// The user's own debug file, opened with libdw, and the DIEs around an address in it.
#pragma once

#include <elfutils/libdw.h>

#include "convert/elf/file.h"

/** All zero is closed. */
typedef struct {
    cm_elf file;
    int fd;
    Dwarf *dwarf;
} cm_debug_info;

bool cm_debug_info_init(cm_debug_info *info, const char *path, cm_error *err);
void cm_debug_info_deinit(cm_debug_info *info);

enum { CM_DEEPEST_SCOPE = 64 };

/** The function first, and then each block and inlined call within it. */
typedef struct {
    Dwarf_Die dies[CM_DEEPEST_SCOPE];
    size_t count;
} cm_scopes;

/** The address is as it was linked. */
void cm_scopes_find(const cm_debug_info *info, uint64_t address, cm_scopes *scopes);

/** Visits the DIEs below this one, until `visit` says that it has found what it wants. */
bool cm_die_search(Dwarf_Die *parent, bool (*visit)(Dwarf_Die *die, void *context), void *context);
