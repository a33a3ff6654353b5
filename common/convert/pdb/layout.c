#include "convert/pdb/layout.h"

uint64_t cm_pdb_address(const cm_pdb_layout *layout, uint16_t section, uint32_t offset) {
    const cm_coff_section *in =
        section && section <= layout->sections.count ? &layout->sections.items[section - 1] : NULL;
    return in && in->is_code && offset < in->size ? (uint64_t)in->address + offset : 0;
}

// The old address is in the low half, and the new one, or 0 for dropped code, in the high half.
static uint64_t move_at(const cm_pdb_layout *layout, size_t index) {
    cm_cursor in = cm_cursor_at(layout->moves, index * 8);
    return cm_cursor_u64(&in);
}

bool cm_pdb_next_piece(const cm_pdb_layout *layout, cm_address_range *rest,
                       cm_address_range *piece) {
    size_t count = layout->moves.size / 8;
    while (rest->start < rest->end) {
        size_t after = 0;
        for (size_t high = count; after < high;) {
            size_t middle = after + (high - after) / 2;
            if ((uint32_t)move_at(layout, middle) <= rest->start)
                after = middle + 1;
            else
                high = middle;
        }
        uint64_t move = after ? move_at(layout, after - 1) : 0,
                 shift = (move >> 32) - (uint32_t)move;
        uint64_t end =
            after < count ? CM_MIN((uint32_t)move_at(layout, after), rest->end) : rest->end;
        *piece = (cm_address_range){rest->start + shift, end + shift};
        rest->start = end;
        if (!count || move >> 32)
            return true;
    }
    return false;
}
