#include "report/dump/elf_view.h"

#include <elf.h>

static size_t segment_size(const cm_elf_view *view) {
    return view->word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
}

cm_elf_view cm_elf_view_of(cm_str bytes) {
    if (bytes.size < sizeof(Elf32_Ehdr) || !cm_str_starts(bytes, ELFMAG) ||
        bytes.data[EI_DATA] != ELFDATA2LSB)
        return (cm_elf_view){0};
    cm_cursor in = cm_cursor_at(bytes, EI_NIDENT);
    cm_elf_view view = {.word = bytes.data[EI_CLASS] == ELFCLASS64 ? 8 : 4,
                        .type = cm_cursor_u16(&in)};
    view.machine = cm_cursor_u16(&in);
    cm_cursor_take(&in, 4 + view.word);
    cm_str table = cm_str_skip(bytes, cm_cursor_uint(&in, view.word));
    cm_cursor_take(&in, view.word + 8);
    view.segments = cm_cursor_over(cm_str_head(table, cm_cursor_u16(&in) * segment_size(&view)));
    return view;
}

bool cm_elf_view_next_segment(cm_elf_view *view, cm_elf_segment *segment) {
    cm_cursor *in = &view->segments;
    size_t word = view->word;
    if (in->rest.size < segment_size(view))
        return false;
    segment->type = cm_cursor_u32(in);
    segment->flags = word == 8 ? cm_cursor_u32(in) : 0;
    segment->offset = cm_cursor_uint(in, word);
    segment->address = cm_cursor_uint(in, word);
    cm_cursor_take(in, word);
    segment->file_size = cm_cursor_uint(in, word);
    segment->size = cm_cursor_uint(in, word);
    segment->flags = word == 8 ? segment->flags : cm_cursor_u32(in);
    segment->alignment = cm_cursor_uint(in, word);
    return true;
}

static void skip_padding(cm_cursor *notes, size_t size, uint64_t alignment) {
    notes->rest = cm_str_skip(notes->rest, -size & (alignment == 8 ? 7 : 3));
}

bool cm_elf_next_note(cm_cursor *notes, uint64_t alignment, cm_elf_note *note) {
    uint32_t owner_size = cm_cursor_u32(notes), content_size = cm_cursor_u32(notes);
    note->type = cm_cursor_u32(notes);
    cm_cursor owner = cm_cursor_split(notes, owner_size);
    note->owner = cm_cursor_cstr(&owner);
    skip_padding(notes, 12 + (size_t)owner_size, alignment);
    note->content = cm_cursor_take(notes, content_size);
    skip_padding(notes, content_size, alignment);
    return !notes->failed;
}
