// The headers of a little-endian ELF file, or of an image whose first page a core file holds.
#pragma once

#include "base/cursor.h"

typedef struct {
    size_t word;
    uint16_t type, machine;
    cm_cursor segments;
} cm_elf_view;

typedef struct {
    uint32_t type, flags;
    uint64_t offset, address, file_size, size, alignment;
} cm_elf_segment;

typedef struct {
    uint32_t type;
    cm_str owner, content;
} cm_elf_note;

/** `word` is 0 for anything else. */
cm_elf_view cm_elf_view_of(cm_str bytes);
bool cm_elf_view_next_segment(cm_elf_view *view, cm_elf_segment *segment);
bool cm_elf_next_note(cm_cursor *notes, uint64_t alignment, cm_elf_note *note);
