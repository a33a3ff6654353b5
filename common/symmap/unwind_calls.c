#include "symmap/unwind_calls.h"

#include "base/cursor.h"

cm_function_set cm_function_set_of(uint64_t start) {
    uint64_t mixed = start * 0x9e3779b97f4a7c15;
    uint64_t first = mixed >> 58, second = first + 1 + (mixed >> 32 & 0xffffff) % 63;
    return (uint64_t)1 << first | (uint64_t)1 << second % 64;
}

static void add_set(cm_buf *out, cm_function_set set) {
    for (; set; set &= set - 1)
        cm_buf_add_char(out, (char)__builtin_ctzll(set));
}

static cm_function_set take_set(cm_cursor *in) {
    cm_function_set set = 0;
    while (in->rest.size)
        set |= (uint64_t)1 << cm_cursor_u8(in) % 64;
    return set;
}

void cm_call_site_encode(cm_call_site site, cm_buf *out) {
    cm_buf_add_varint(out, (uint64_t)site.reaches << 2 | (uint64_t)site.starts_function << 1 |
                               site.is_overwritten);
    add_set(out, site.target);
}

cm_call_site cm_call_site_decode(cm_str bytes) {
    cm_cursor in = cm_cursor_over(bytes);
    uint64_t head = cm_cursor_varint(&in);
    return (cm_call_site){(uint16_t)(head >> 2), head & 1, head & 2, take_set(&in)};
}

void cm_function_facts_encode(cm_function_facts facts, cm_buf *out) {
    cm_buf_add_char(out, (char)facts.entered);
    cm_buf_add_varint(out, (uint64_t)facts.fp_height << 1 | facts.has_fixed_frame);
    add_set(out, facts.entries);
}

cm_function_facts cm_function_facts_decode(cm_str bytes) {
    cm_cursor in = cm_cursor_over(bytes);
    cm_function_facts facts = {.entered = cm_cursor_u8(&in)};
    uint64_t frame = cm_cursor_varint(&in);
    facts.has_fixed_frame = frame & 1;
    facts.fp_height = (uint32_t)(frame >> 1);
    facts.entries = take_set(&in);
    return facts;
}
