#include "convert/dwarf/unit.h"

#include <dwarf.h>

#include "convert/dwarf/call_sites.h"
#include "convert/dwarf/walk.h"

/** Both are 0 outside live functions. A call that has no code of its own has no scope. */
typedef struct {
    uint32_t scope, function;
} open_scope;

typedef struct {
    cm_dwarf_job *job;
    cm_dwarf_unit *into;
    uint32_t number;
    cm_line_table *lines;
    cm_address_ranges ranges;
    CM_VEC(open_scope) open_scopes; // By depth.
} reader;

typedef struct {
    Dwarf_Die die;
    cm_dwarf_names *names;
    cm_range_bases bases;
    cm_call_reader calls;
} unit;

static bool is_c(int language) {
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

static bool may_hold_code(int tag, int language) {
    switch (tag) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
        return true;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return !is_c(language);
    default:
        return false;
    }
}

// Leaves the entry's live ranges in `ranges`, as offsets.
static bool read_live_ranges(reader *from, const unit *in, cm_die_facts *facts) {
    const cm_code_map *code = from->job->input->code;
    cm_dwarf_read_ranges(&in->bases, facts, &from->ranges);
    size_t kept = 0;
    for (size_t i = 0; i < from->ranges.count; i++) {
        cm_address_range range = from->ranges.items[i];
        if (cm_code_map_find(code, range.start))
            from->ranges.items[kept++] =
                (cm_address_range){range.start - code->base, range.end - code->base};
    }
    from->ranges.count = kept;
    return kept > 0;
}

static uint32_t add_scope(reader *from, cm_scope scope) {
    uint32_t number = cm_builder_add_scope(&from->into->builder, scope);
    for (size_t i = 0; i < from->ranges.count; i++) {
        cm_address_range range = from->ranges.items[i];
        cm_builder_add_range(&from->into->builder, number, range.start, range.end - range.start);
    }
    return number;
}

static uint32_t read_function(reader *from, unit *in, Dwarf_Die *die) {
    cm_die_facts facts;
    cm_die_read(die, &facts);
    bool live = read_live_ranges(from, in, &facts);
    uint64_t entry_point = live ? from->ranges.items[0].start : (uint64_t)CM_NO_ENTRY_POINT;
    cm_scope scope = cm_dwarf_describe_function(in->names, die, &facts, entry_point);
    scope.unit = from->number;
    scope.may_be_alias = in->names->language == DW_LANG_Mips_Assembler || !scope.name;
    scope.discarded = !live;
    // A function that has lost its address but kept its symbol was folded into another.
    if (!live && !cm_intmap_get(&from->job->symbol_names, scope.name))
        return 0;
    uint32_t number = add_scope(from, scope);
    if (!live)
        return 0;
    cm_call_reader_add_function(&in->calls, die, &facts, number, entry_point);
    return number;
}

static uint32_t read_inlined_call(reader *from, const unit *in, Dwarf_Die *die, uint32_t parent) {
    cm_die_facts facts;
    cm_die_read(die, &facts);
    if (!read_live_ranges(from, in, &facts))
        return 0;
    uint64_t file = facts.call_file.code ? cm_attribute_number(&facts.call_file) : UINT64_MAX;
    cm_scope scope =
        cm_dwarf_describe_function(in->names, die, &facts, (uint64_t)CM_NO_ENTRY_POINT);
    scope.parent = parent;
    scope.position =
        cm_line_table_position(from->lines, file, cm_attribute_number(&facts.call_line));
    return add_scope(from, scope);
}

static void read_entries(reader *from, unit *in) {
    Dwarf_Attribute place;
    cm_builder *builder = &from->into->builder;
    in->names->language = (int)cm_attribute_number(dwarf_attr(&in->die, DW_AT_language, &place));
    in->names->files.unit = in->die.cu;
    in->names->files.lines = from->lines;
    cm_str producer = cm_attribute_text(dwarf_attr(&in->die, DW_AT_producer, &place));
    in->calls = (cm_call_reader){builder, in->names, from->job->input->code, from->number,
                                 .is_from_gcc = cm_str_starts(producer, "GNU ")};
    CM_SCOPED(cm_die_walk) walk = cm_die_walk_start(in->names->own, in->die);
    from->open_scopes.count = 0;
    CM_VEC_PUSH(&from->open_scopes, (open_scope){0});
    bool describes_parameters = false; // With only line tables, no function lists any.
    for (bool descend = true; cm_die_walk_next(&walk, descend);) {
        int tag = walk.tag;
        describes_parameters |= tag == DW_TAG_formal_parameter || tag == DW_TAG_base_type;
        descend = may_hold_code(tag, in->names->language);
        bool is_call = tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site;
        if (!descend && !is_call)
            continue;
        from->open_scopes.count = walk.depth;
        open_scope open = CM_VEC_LAST(&from->open_scopes);
        if (tag == DW_TAG_subprogram)
            open.scope = open.function =
                walk.has_addresses ? read_function(from, in, &walk.die) : 0;
        else if (tag == DW_TAG_inlined_subroutine && open.scope)
            open.scope = read_inlined_call(from, in, &walk.die, open.scope);
        else if (is_call && open.function)
            cm_call_reader_add_call(&in->calls, &walk.die, open.function);
        CM_VEC_PUSH(&from->open_scopes, open);
    }
    for (size_t i = 0; i < builder->scopes.count && !describes_parameters; i++)
        builder->scopes.items[i].has_no_parameters = false;
    for (size_t i = 0; i < builder->callables.count && walk.damaged; i++)
        builder->callables.items[i].lists_tail_calls = false;
    cm_call_reader_deinit(&in->calls);
    from->into->damaged_count += walk.damaged;
}

static Dwarf_Attribute *either(Dwarf_Die *die, unsigned code, unsigned older_code,
                               Dwarf_Attribute *place) {
    return dwarf_attr(die, code, place) ? place : dwarf_attr(die, older_code, place);
}

static bool read_split_candidate(reader *from, const unit *skeleton, cm_dwarf_sections sections,
                                 uint64_t wanted_id, uint64_t ranges_base) {
    const cm_dwarf_sections *outer = skeleton->bases.sections;
    sections.is_split = true;
    sections.bytes[CM_DWARF_ADDR] =
        cm_str_skip(outer->bytes[CM_DWARF_ADDR], skeleton->bases.addr_base);
    sections.bytes[CM_DWARF_RANGES] = outer->bytes[CM_DWARF_RANGES];
    CM_SCOPED(cm_dwarf_handle) handle = {0};
    if (!cm_dwarf_handle_init(&handle, &sections))
        return false;
    CM_SCOPED(cm_dwarf_names) names = {.strings = &from->job->strings, .own = &handle};
    unit split = {.names = &names, .bases = skeleton->bases};
    split.bases.sections = &handle.sections;
    split.bases.addr_base = 0;
    split.bases.ranges_base = ranges_base;
    split.bases.rnglists_base = split.bases.offset_size == 8 ? 20 : 12; // Just past the header.
    uint8_t kind;
    for (Dwarf_CU *cu = NULL;
         dwarf_get_units(handle.dwarf, cu, &cu, NULL, &kind, &split.die, NULL) == 0;) {
        uint64_t id;
        dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
        if (kind == DW_UT_split_compile && id == wanted_id) {
            read_entries(from, &split);
            return true;
        }
    }
    return false;
}

static bool read_split_unit(reader *from, unit *skeleton, const cm_split_unit *wanted) {
    Dwarf_Attribute place;
    uint64_t ranges_base =
        cm_attribute_number(dwarf_attr(&skeleton->die, DW_AT_GNU_ranges_base, &place));
    const cm_dwarf_input *input = from->job->input;
    cm_dwarf_sections found;
    bool is_read = false;
    pthread_mutex_lock(&from->job->splitting);
    for (int attempt = 0; !is_read && input->find_split &&
                          input->find_split(input->context, wanted, attempt, &found);
         attempt++)
        is_read = read_split_candidate(from, skeleton, found, wanted->id, ranges_base);
    pthread_mutex_unlock(&from->job->splitting);
    if (!is_read)
        from->into->absent = wanted->name;
    return is_read;
}

// dsymutil leaves the bare header of a unit whose code was all dropped.
static bool is_empty(Dwarf *dwarf, Dwarf_Die *first) {
    Dwarf_Off at = dwarf_dieoffset(first), next;
    return dwarf_nextcu(dwarf, at - dwarf_cuoffset(first), &next, NULL, NULL, NULL, NULL) == 0 &&
           next <= at + 1;
}

static void read_unit(reader *from, Dwarf_CU *cu, cm_dwarf_names *names) {
    unit in = {.names = names, .bases.sections = &names->own->sections};
    cm_split_unit split;
    uint8_t kind;
    dwarf_cu_info(cu, &in.bases.version, &kind, &in.die, NULL, &split.id, &in.bases.address_size,
                  &in.bases.offset_size);
    if (kind == DW_UT_type || kind == DW_UT_split_type || kind == DW_UT_partial)
        return;
    if (!in.die.addr || dwarf_tag(&in.die) == DW_TAG_invalid) {
        from->into->damaged_count += !in.die.addr || !is_empty(names->own->dwarf, &in.die);
        return;
    }
    from->into->is_counted = true;
    Dwarf_Attribute place;
    dwarf_formaddr(dwarf_attr(&in.die, DW_AT_low_pc, &place), &in.bases.low_pc);
    in.bases.addr_base =
        cm_attribute_number(either(&in.die, DW_AT_addr_base, DW_AT_GNU_addr_base, &place));
    in.bases.rnglists_base = cm_attribute_number(dwarf_attr(&in.die, DW_AT_rnglists_base, &place));
    split.folder = cm_attribute_text(dwarf_attr(&in.die, DW_AT_comp_dir, &place));
    split.name = cm_attribute_text(either(&in.die, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &place));

    cm_line_table_clear(from->lines);
    if (dwarf_attr(&in.die, DW_AT_stmt_list, &place))
        from->into->damaged_count += !cm_line_table_read(from->lines, cm_attribute_number(&place),
                                                         split.folder, from->number);
    // Skeletons also stand for clang's modules, which hold types and no code.
    bool has_code = from->into->builder.sequences.count > 0;
    if (!split.name.size || (has_code && !read_split_unit(from, &in, &split)))
        read_entries(from, &in);
}

void cm_dwarf_unit_read(cm_dwarf_job *job, Dwarf_CU *cu, uint32_t number, cm_line_table *lines,
                        cm_dwarf_names *names, cm_dwarf_unit *into) {
    reader from = {.job = job, .into = into, .number = number, .lines = lines};
    lines->builder = &into->builder;
    read_unit(&from, cu, names);
    free(from.ranges.items);
    free(from.open_scopes.items);
}
