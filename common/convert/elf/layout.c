#include "convert/elf/readers.h"

static bool lacks_code(const cm_elf *file) {
    for (size_t i = 0; i < file->section_count; i++) {
        const GElf_Shdr *header = &file->sections[i].header;
        if ((header->sh_flags & SHF_EXECINSTR) && header->sh_type == SHT_NOBITS && header->sh_size)
            return true;
    }
    return false;
}

static bool next_load(const cm_elf *file, int *index, GElf_Phdr *segment) {
    while (gelf_getphdr(file->elf, (*index)++, segment))
        if (segment->p_type == PT_LOAD)
            return true;
    return false;
}

// `objcopy --only-keep-debug` rewrites the headers to fit what is left. `eu-strip -f` does not.
static bool has_original_headers(const cm_elf *file) {
    GElf_Phdr segment;
    for (int index = 0; next_load(file, &index, &segment);)
        if ((segment.p_flags & PF_X) && segment.p_filesz != segment.p_memsz)
            return !lacks_code(file);
    return true;
}

void cm_elf_read_layout(const cm_elf *file, cm_layout *layout) {
    bool is_exact = has_original_headers(file);
    uint64_t file_end = 0;
    GElf_Phdr segment;
    for (int index = 0;
         layout->segment_count < CM_MAX_CODE_SEGMENTS && next_load(file, &index, &segment);) {
        layout->source = is_exact ? CM_LAYOUT_EXACT : CM_LAYOUT_INFERRED;
        layout->base = file->code.base;
        // Linkers put a segment at the next place in the file that is aligned as its address is.
        uint64_t padding = (segment.p_vaddr - file_end) & (CM_MAX(segment.p_align, 1) - 1);
        uint64_t offset = is_exact ? segment.p_offset : file_end + padding;
        if (segment.p_flags & PF_X)
            layout->segments[layout->segment_count++] = (cm_code_segment){
                offset, is_exact ? segment.p_filesz : segment.p_memsz, segment.p_vaddr};
        // How much of a writable segment was in the file is lost, and so is the place of the next.
        // A second run of code may follow a gap, as Node's does.
        if (!is_exact && (segment.p_flags & (PF_W | PF_X)))
            break;
        file_end = offset + segment.p_memsz;
    }
}
