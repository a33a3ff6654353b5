#include "convert/elf/readers.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum { USUAL_ENCODING = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };

// Every toolchain's trampolines have only these two augmentations, in either order.
static bool describes_signal_frames(const Dwarf_CIE *cie) {
    cm_str augmentation = cm_str_of(cie->augmentation);
    return (cm_str_is(augmentation, "zRS") || cm_str_is(augmentation, "zSR")) &&
           cie->augmentation_data_size == 1 && cie->augmentation_data[0] == USUAL_ENCODING;
}

void cm_elf_read_signal_frames(cm_builder *builder, const cm_elf *file) {
    const cm_elf_section *section = cm_elf_find(file, ".eh_frame");
    if (!section || file->header.e_type == ET_REL)
        return;
    cm_str bytes = cm_elf_raw_bytes(file, section);
    Elf_Data data = {.d_buf = (void *)bytes.data, .d_size = bytes.size};
    CM_SCOPED(cm_intmap) signal_cies = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next;
         dwarf_next_cfi(file->header.e_ident, &data, true, at, &next, &entry) == 0; at = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            if (describes_signal_frames(&entry.cie))
                *cm_intmap_at(&signal_cies, at) = 1;
        } else if (cm_intmap_get(&signal_cies, entry.fde.CIE_pointer)) {
            uint64_t position = (uint64_t)((const char *)entry.fde.start - bytes.data);
            cm_cursor fields = cm_cursor_at(bytes, position);
            fields.big_endian = cm_elf_is_big_endian(file);
            uint64_t start = section->header.sh_addr + position - file->code.base +
                             (uint64_t)(int32_t)cm_cursor_u32(&fields);
            uint64_t end = start + cm_cursor_u32(&fields);
            CM_VEC_PUSH(&builder->handler_ranges,
                        (cm_handler_range){start, end, CM_ENTRY_TRAMPOLINE});
        }
    }
}
