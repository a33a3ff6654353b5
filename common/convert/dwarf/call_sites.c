#include "convert/dwarf/call_sites.h"

void cm_call_reader_deinit(cm_call_reader *reader) { cm_intmap_deinit(&reader->target_names); }

// An entry's address serves, except that one split file's bytes may later lie where another's did.
static uint64_t id_of(const cm_call_reader *reader, Dwarf_Die *die) {
    if (!reader->names->own->sections.is_split)
        return (uintptr_t)die->addr;
    return UINT64_C(1) << 63 | (uint64_t)reader->unit << 32 | (uint32_t)dwarf_dieoffset(die);
}

static bool is_set(Dwarf_Attribute *flag) {
    bool value;
    return flag->code && dwarf_formflag(flag, &value) == 0 && value;
}

static bool find_origin(cm_die_facts *facts, Dwarf_Die *origin) {
    return facts->origin.code && dwarf_formref_die(&facts->origin, origin);
}

void cm_call_reader_add_function(cm_call_reader *reader, Dwarf_Die *die, cm_die_facts *facts,
                                 uint32_t scope, uint64_t start) {
    Dwarf_Die origin;
    CM_VEC_PUSH(&reader->builder->callables,
                (cm_callable){.id = id_of(reader, die),
                              .origin_id = find_origin(facts, &origin) ? id_of(reader, &origin) : 0,
                              .start = start,
                              .scope = scope,
                              .lists_tail_calls = is_set(&facts->all_tail_calls),
                              .lists_made_up_calls = reader->is_from_gcc});
}

void cm_call_reader_add_call(cm_call_reader *reader, Dwarf_Die *die, uint32_t function) {
    cm_die_facts facts;
    cm_die_read(die, &facts);
    // GNU's form has the return address as its low_pc. clang gives a tail call only its own
    // address.
    Dwarf_Attribute *after = facts.return_pc.code ? &facts.return_pc : &facts.low_pc;
    cm_call_record call = {
        .function = function, .is_tail = is_set(&facts.tail_call), .exact = !after->code};
    Dwarf_Attribute *place = call.exact ? &facts.call_pc : after;
    Dwarf_Addr address;
    Dwarf_Die origin;
    bool has_address = place->code && (call.is_tail || !call.exact) &&
                       dwarf_formaddr(place, &address) == 0 && address > reader->code->base;
    if (has_address && find_origin(&facts, &origin)) {
        uint32_t *name = cm_intmap_at(&reader->target_names, (uintptr_t)origin.addr);
        if (!*name)
            *name = 1 + cm_dwarf_external_name(reader->names, &origin);
        call.target_id = id_of(reader, &origin);
        call.target_name = *name - 1;
    }
    call.address = has_address ? address - reader->code->base : 0;
    // A tail call that cannot be followed still makes the others uncertain.
    if (call.target_id || call.is_tail)
        CM_VEC_PUSH(&reader->builder->calls, call);
}
