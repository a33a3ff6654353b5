#include "convert/elf/readers.h"

#include "convert/unwind/readers.h"

void cm_elf_read_unwind(cm_conversion *conversion, const cm_elf *file, cm_str debug_frame) {
    if (file->header.e_type == ET_REL || cm_elf_is_big_endian(file))
        return;
    cm_cfi_section section = {.arch = cm_arch_parse(cm_str_of(conversion->builder.info.arch)),
                              .code = &file->code};
    const cm_elf_section *eh_frame = cm_elf_find(file, ".eh_frame");
    if (eh_frame)
        cm_cfi_read(&(cm_cfi_section){cm_elf_raw_bytes(file, eh_frame), eh_frame->header.sh_addr,
                                      true, false, section.arch, &file->code},
                    &conversion->unwind);
    section.bytes = debug_frame;
    cm_cfi_read(&section, &conversion->unwind);
    // It comes last, because it is wrong within a prologue.
    const cm_elf_section *index = cm_elf_find(file, ".ARM.exidx"),
                         *table = cm_elf_find(file, ".ARM.extab");
    if (index)
        cm_exidx_read(&(cm_exidx){cm_elf_raw_bytes(file, index), cm_elf_raw_bytes(file, table),
                                  (uint32_t)index->header.sh_addr,
                                  table ? (uint32_t)table->header.sh_addr : 0, &file->code},
                      &conversion->unwind);
    cm_elf_read_calls(file, section.arch, &conversion->unwind);
}
