#include "convert/dwarf/walk.h"

#include <dwarf.h>

enum { SHAPES = 512, MOST_ATTRIBUTES = 256, MOST_STEPS = 64 * 1024, VARIES = -1 };

// What an abbreviation says: steps over attributes whose size varies, and then a fixed size.
struct cm_die_shape {
    uint64_t code;
    Dwarf_Abbrev *abbreviation;
    uint32_t first_step, step_count, last_size;
    int tag;
    bool has_children, has_addresses;
};

static int size_of_form(const cm_die_walk *walk, unsigned form) {
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_flag:
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return walk->address_size;
    case DW_FORM_ref_addr:
        return walk->version == 2 ? walk->address_size : walk->offset_size;
    case DW_FORM_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_line_strp:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return walk->offset_size;
    default:
        return VARIES;
    }
}

static void skip_value(const cm_die_walk *walk, uint64_t form, cm_cursor *in) {
    if (form == DW_FORM_indirect)
        form = cm_cursor_varint(in);
    switch (form) {
    case DW_FORM_string:
        cm_cursor_cstr(in);
        break;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        cm_cursor_sized(in);
        break;
    case DW_FORM_block1:
    case DW_FORM_block2:
    case DW_FORM_block4:
        cm_cursor_take(in, cm_cursor_uint(in, form == DW_FORM_block1   ? 1
                                              : form == DW_FORM_block2 ? 2
                                                                       : 4));
        break;
    case DW_FORM_sdata:
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        while (cm_cursor_u8(in) & 0x80)
            continue;
        break;
    default: // For a form that is unknown, this asks for too much, and fails.
        cm_cursor_take(in, (uint64_t)(int64_t)size_of_form(walk, (unsigned)form));
    }
}

static bool learn_shape(cm_die_walk *walk, uint64_t code, cm_die_shape *shape) {
    if (walk->steps.count > MOST_STEPS) {
        memset(walk->shapes, 0, SHAPES * sizeof *walk->shapes);
        walk->steps.count = 0;
    }
    int tag = dwarf_tag(&walk->die);
    if (tag == DW_TAG_invalid)
        return false;
    cm_die_shape made = {.code = code,
                         .abbreviation = walk->die.abbrev,
                         .first_step = (uint32_t)walk->steps.count,
                         .tag = tag,
                         .has_children = dwarf_haschildren(&walk->die) > 0};
    unsigned name, form;
    for (size_t i = 0; dwarf_getabbrevattr(made.abbreviation, i, &name, &form, NULL) == 0; i++) {
        if (i == MOST_ATTRIBUTES || form > UINT16_MAX)
            return false;
        made.has_addresses |= name == DW_AT_low_pc || name == DW_AT_ranges;
        int size = size_of_form(walk, form);
        bool is_sibling =
            name == DW_AT_sibling && form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata;
        if (size != VARIES && !is_sibling) {
            made.last_size += (uint32_t)size;
            continue;
        }
        CM_VEC_PUSH(&walk->steps, (cm_die_step){made.last_size, (uint16_t)form, is_sibling});
        made.step_count++;
        made.last_size = 0;
    }
    *shape = made;
    return true;
}

// One that points outside the rest of the unit is ignored.
static void read_sibling(cm_die_walk *walk, unsigned form) {
    cm_cursor *in = &walk->after;
    uint64_t offset = form == DW_FORM_ref_udata
                          ? cm_cursor_varint(in)
                          : cm_cursor_uint(in, (size_t)size_of_form(walk, form));
    if (!in->failed && offset - (size_t)(in->rest.data - walk->unit_start) <= in->rest.size)
        walk->sibling = walk->unit_start + offset;
}

static bool read_entry(cm_die_walk *walk) {
    cm_cursor *in = &walk->after;
    walk->die = (Dwarf_Die){.addr = (void *)in->rest.data, .cu = walk->die.cu};
    uint64_t code = cm_cursor_varint(in);
    cm_die_shape *shape = &walk->shapes[code % SHAPES];
    if (!code || (shape->code != code && !learn_shape(walk, code, shape)))
        return false;
    walk->die.abbrev = shape->abbreviation;
    walk->tag = shape->tag;
    walk->has_children = shape->has_children;
    walk->has_addresses = shape->has_addresses;
    walk->sibling = NULL;
    for (uint32_t i = 0; i < shape->step_count; i++) {
        cm_die_step step = walk->steps.items[shape->first_step + i];
        cm_cursor_take(in, step.fixed_size);
        if (step.is_sibling)
            read_sibling(walk, step.form);
        else
            skip_value(walk, step.form, in);
    }
    cm_cursor_take(in, shape->last_size);
    return !in->failed;
}

cm_die_walk cm_die_walk_start(const cm_dwarf_handle *handle, Dwarf_Die unit) {
    cm_die_walk walk = {
        .die = unit, .shapes = cm_alloc(SHAPES, sizeof(cm_die_shape)), .damaged = true};
    cm_str info = handle->sections.bytes[CM_DWARF_INFO];
    if (!cm_dwarf_handle_holds(handle, &unit) ||
        dwarf_cu_info(unit.cu, &walk.version, NULL, NULL, NULL, NULL, &walk.address_size,
                      &walk.offset_size) != 0)
        return walk;
    Dwarf_Off at = dwarf_dieoffset(&unit), start = at - dwarf_cuoffset(&unit), end;
    if (dwarf_nextcu(handle->dwarf, start, &end, NULL, NULL, NULL, NULL) != 0)
        return walk;
    walk.unit_start = info.data + start;
    walk.after = (cm_cursor){.rest = cm_str_skip(cm_str_head(info, end), at),
                             .big_endian = handle->sections.big_endian};
    walk.damaged = !read_entry(&walk);
    return walk;
}

void cm_die_walk_deinit(cm_die_walk *walk) {
    free(walk->shapes);
    free(walk->steps.items);
}

bool cm_die_walk_next(cm_die_walk *walk, bool descend) {
    cm_str *rest = &walk->after.rest;
    size_t deepest = walk->depth + descend;
    while (!walk->damaged) {
        if (walk->has_children && walk->depth >= deepest && walk->sibling &&
            walk->sibling > rest->data)
            *rest = cm_str_skip(*rest, (size_t)(walk->sibling - rest->data));
        else
            walk->depth += walk->has_children;
        for (; walk->depth && rest->size && rest->data[0] == 0; walk->depth--)
            *rest = cm_str_skip(*rest, 1);
        if (!walk->depth || !rest->size)
            return false;
        walk->damaged = !read_entry(walk);
        if (walk->depth <= deepest)
            break;
    }
    return !walk->damaged;
}
