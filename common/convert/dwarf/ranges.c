#include "convert/dwarf/ranges.h"

#include <dwarf.h>

static uint64_t highest_address(const cm_range_bases *bases) {
    return bases->address_size == 8 ? UINT64_MAX : UINT32_MAX;
}

static void add(cm_address_ranges *out, uint64_t start, uint64_t end) {
    if (start < end)
        CM_VEC_PUSH(out, (cm_address_range){start, end});
}

// The base of dropped code is a tombstone, and an offset from it would wrap round to live code.
static void add_from_base(cm_address_ranges *out, const cm_range_bases *bases, uint64_t base,
                          uint64_t start, uint64_t end) {
    if (end <= highest_address(bases) - base)
        add(out, base + start, base + end);
}

static void read_old_list(const cm_range_bases *bases, uint64_t offset, cm_address_ranges *out) {
    cm_cursor list = cm_dwarf_cursor(bases->sections, CM_DWARF_RANGES, bases->ranges_base + offset);
    for (uint64_t base = bases->low_pc;;) {
        uint64_t start = cm_cursor_uint(&list, bases->address_size);
        uint64_t end = cm_cursor_uint(&list, bases->address_size);
        if (list.failed || (start == 0 && end == 0))
            return;
        if (start == highest_address(bases))
            base = end;
        else
            add_from_base(out, bases, base, start, end);
    }
}

static uint64_t take_address(const cm_range_bases *bases, cm_cursor *list, bool by_index) {
    if (!by_index)
        return cm_cursor_uint(list, bases->address_size);
    uint64_t offset = bases->addr_base + cm_cursor_varint(list) * bases->address_size;
    cm_cursor table = cm_dwarf_cursor(bases->sections, CM_DWARF_ADDR, offset);
    return cm_cursor_uint(&table, bases->address_size);
}

static void read_list(const cm_range_bases *bases, uint64_t offset, cm_address_ranges *out) {
    cm_cursor list = cm_dwarf_cursor(bases->sections, CM_DWARF_RNGLISTS, offset);
    for (uint64_t base = bases->low_pc, start;;) {
        uint8_t kind = cm_cursor_u8(&list);
        bool by_index = kind <= DW_RLE_startx_length;
        switch (kind) {
        case DW_RLE_base_address:
        case DW_RLE_base_addressx:
            base = take_address(bases, &list, by_index);
            break;
        case DW_RLE_start_end:
        case DW_RLE_startx_endx:
            start = take_address(bases, &list, by_index);
            add(out, start, take_address(bases, &list, by_index));
            break;
        case DW_RLE_start_length:
        case DW_RLE_startx_length:
            start = take_address(bases, &list, by_index);
            add(out, start, start + cm_cursor_varint(&list));
            break;
        case DW_RLE_offset_pair:
            start = cm_cursor_varint(&list);
            add_from_base(out, bases, base, start, cm_cursor_varint(&list));
            break;
        default:
            return;
        }
    }
}

void cm_dwarf_read_ranges(const cm_range_bases *bases, cm_die_facts *facts,
                          cm_address_ranges *out) {
    out->count = 0;
    Dwarf_Addr low, high;
    Dwarf_Word offset;
    if (facts->high_pc.code && facts->low_pc.code && dwarf_formaddr(&facts->low_pc, &low) == 0) {
        if (dwarf_formaddr(&facts->high_pc, &high) != 0)
            high = low + cm_attribute_number(&facts->high_pc);
        add(out, low, high);
    } else if (facts->ranges.code && dwarf_formudata(&facts->ranges, &offset) == 0) {
        if (facts->ranges.form == DW_FORM_rnglistx) {
            cm_cursor table = cm_dwarf_cursor(bases->sections, CM_DWARF_RNGLISTS,
                                              bases->rnglists_base + offset * bases->offset_size);
            offset = bases->rnglists_base + cm_cursor_uint(&table, bases->offset_size);
        }
        (bases->version < 5 ? read_old_list : read_list)(bases, offset, out);
    }
}
