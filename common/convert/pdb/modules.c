#include "convert/pdb/readers.h"

#include "convert/pdb/lines.h"
#include "convert/pdb/types.h"
#include "demangle/demangle.h"

enum {
    S_THUNK32 = 0x1102,
    S_LPROC32 = 0x110f,
    S_GPROC32 = 0x1110,
    S_SEPCODE = 0x1132,
    S_COMPILE3 = 0x113c,
    S_LPROC32_ID = 0x1146,
    S_GPROC32_ID = 0x1147,
    S_INLINESITE = 0x114d,
    S_INLINESITE_END = 0x114e,
    S_INLINESITE2 = 0x115d,
    LANGUAGE_RUST = 0x15,
};

typedef struct {
    cm_conversion *conversion;
    cm_pdb_streams *file;
    cm_str list;
    cm_string_map exports; // Ids, by a module's name and its own number for them.
    bool has_exports;
    cm_starts *bounds;
    cm_pdb_types types;
    cm_line_overlay overlay;
    cm_pdb_lines lines;
    cm_intmap inlinee_names, names_by_start;
    CM_VEC(uint32_t) open_sites;
    uint32_t site_count;
    bool shows_parameters;
    cm_buf name;
} reader;

typedef struct {
    cm_str name, subsections;
    cm_cursor symbols;
} module;

static module take_module(const reader *from, cm_cursor *list, cm_buf *bytes) {
    cm_cursor_take(list, 34);
    cm_cursor in = cm_cursor_over(cm_pdb_read_stream(from->file, cm_cursor_u16(list), bytes));
    module taken = {.symbols = cm_cursor_split(&in, cm_cursor_u32(list))};
    cm_cursor_u32(&taken.symbols);
    cm_cursor_take(&in, cm_cursor_u32(list)); // Lines of an older form.
    taken.subsections = cm_cursor_take(&in, cm_cursor_u32(list));
    cm_cursor_take(list, 16);
    taken.name = cm_cursor_cstr(list);
    cm_cursor_cstr(list);
    cm_cursor_take(list, (list->rest.size - from->list.size) & 3);
    return taken;
}

static uint32_t *export_of(reader *from, cm_str module_name, uint32_t own_number) {
    CM_SCOPED(cm_buf) folded = {0};
    cm_buf_add_lower(&folded, module_name);
    return cm_string_map_at_pair(&from->exports, cm_buf_str(&folded), CM_BYTES_OF(own_number));
}

static void index_exports(reader *from) {
    CM_SCOPED(cm_buf) bytes = {0};
    from->has_exports = true;
    for (cm_cursor list = cm_cursor_over(from->list); list.rest.size;) {
        module each = take_module(from, &list, &bytes);
        for (cm_cursor in = cm_cursor_over(each.subsections), pairs; in.rest.size;) {
            for (uint32_t kind = cm_pdb_take_subsection(&in, &pairs);
                 kind == CM_PDB_EXPORTS && pairs.rest.size;) {
                uint64_t pair = cm_cursor_u64(&pairs);
                *export_of(from, each.name, (uint32_t)pair) = (uint32_t)(pair >> 32);
            }
        }
    }
}

// With link-time code generation, a module may inline a function that another one describes.
static uint32_t id_of_inlinee(reader *from, uint32_t inlinee) {
    if (!(inlinee >> 31))
        return inlinee;
    if (!from->has_exports)
        index_exports(from);
    cm_cursor in = cm_cursor_over(from->lines.imports);
    for (uint32_t skipped = inlinee >> 20 & 0x7ff; skipped; skipped--)
        cm_cursor_take(&in, (cm_cursor_u64(&in) >> 32) * 4);
    cm_cursor name = cm_cursor_at(from->lines.names, (uint32_t)cm_cursor_u64(&in));
    cm_cursor_take(&in, (uint64_t)(inlinee & 0xfffff) * 4);
    return *export_of(from, cm_cursor_cstr(&name), cm_cursor_u32(&in));
}

static uint32_t finish_name(reader *from, uint32_t type) {
    if (from->name.size && from->shows_parameters && !cm_is_mangled(cm_buf_str(&from->name)))
        cm_pdb_add_parameters(&from->types, type, &from->name);
    uint32_t number = cm_conversion_name(from->conversion, cm_buf_str(&from->name));
    from->name.size = 0;
    return number;
}

static void begin_function(reader *from, uint32_t name, uint64_t start, uint32_t size) {
    cm_line_overlay_end(&from->overlay);
    from->open_sites.count = 0;
    if (!start || !name || !size)
        return;
    cm_line_overlay_begin(&from->overlay, name, start, size);
    cm_pdb_paint_function(&from->lines);
    *cm_intmap_at(&from->names_by_start, start) = name;
    CM_VEC_PUSH(from->bounds, start);
    CM_VEC_PUSH(from->bounds, start + size);
}

static uint64_t take_address(const reader *from, cm_cursor *in) {
    uint32_t offset = cm_cursor_u32(in);
    return cm_pdb_address(from->overlay.layout, cm_cursor_u16(in), offset);
}

static void read_procedure(reader *from, cm_cursor in, bool has_id) {
    cm_cursor_take(&in, 12);
    uint32_t size = cm_cursor_u32(&in);
    cm_cursor_take(&in, 8);
    uint32_t type = cm_cursor_u32(&in);
    uint64_t start = take_address(from, &in);
    cm_cursor_u8(&in);
    cm_buf_add_str(&from->name, cm_cursor_cstr(&in));
    begin_function(from, finish_name(from, has_id ? cm_pdb_type_of_id(&from->types, type) : type),
                   start, size);
}

static void read_thunk(reader *from, cm_cursor in) {
    cm_cursor_take(&in, 12);
    uint64_t start = take_address(from, &in);
    uint32_t size = cm_cursor_u16(&in);
    cm_cursor_u8(&in);
    begin_function(from, cm_conversion_name(from->conversion, cm_cursor_cstr(&in)), start, size);
}

// Cold code that the optimiser moved away from its function.
static void read_separated_code(reader *from, cm_cursor in) {
    cm_cursor_take(&in, 8);
    uint32_t size = (uint32_t)cm_cursor_u64(&in), offset = cm_cursor_u32(&in),
             parent_offset = cm_cursor_u32(&in);
    uint64_t start = cm_pdb_address(from->overlay.layout, cm_cursor_u16(&in), offset);
    uint64_t parent = cm_pdb_address(from->overlay.layout, cm_cursor_u16(&in), parent_offset);
    begin_function(from, cm_intmap_get(&from->names_by_start, parent), start, size);
}

static void read_inline_site(reader *from, cm_cursor in, bool has_count) {
    cm_cursor_take(&in, 8);
    uint32_t inlinee = cm_cursor_u32(&in), id = id_of_inlinee(from, inlinee);
    uint32_t *name = cm_intmap_at(&from->inlinee_names, id);
    cm_cursor_take(&in, has_count ? 4 : 0);
    if (!*name) {
        cm_pdb_add_name_of_id(&from->types, id, &from->name);
        *name = finish_name(from, cm_pdb_type_of_id(&from->types, id));
    }
    cm_inline_site site = {++from->site_count,
                           from->open_sites.count ? CM_VEC_LAST(&from->open_sites) : 0,
                           .name = *name};
    CM_VEC_PUSH(&from->open_sites, site.number);
    cm_pdb_paint_site(&from->lines, &site, inlinee, in);
}

static void read_symbols(reader *from, cm_cursor symbols) {
    for (cm_cursor in; symbols.rest.size;) {
        uint16_t kind = cm_pdb_take_record(&symbols, &in);
        if (kind == S_LPROC32 || kind == S_GPROC32 || kind == S_LPROC32_ID || kind == S_GPROC32_ID)
            read_procedure(from, in, kind >= S_LPROC32_ID);
        else if (kind == S_THUNK32)
            read_thunk(from, in);
        else if (kind == S_SEPCODE)
            read_separated_code(from, in);
        else if (kind == S_INLINESITE || kind == S_INLINESITE2)
            read_inline_site(from, in, kind == S_INLINESITE2);
        else if (kind == S_INLINESITE_END && from->open_sites.count)
            from->open_sites.count--;
        else if (kind == S_COMPILE3)
            from->shows_parameters = cm_cursor_u8(&in) != LANGUAGE_RUST;
    }
    cm_line_overlay_end(&from->overlay);
}

void cm_pdb_read_modules(cm_conversion *conversion, cm_pdb_streams *file,
                         const cm_pdb_layout *layout, cm_str list, cm_str names,
                         cm_starts *bounds) {
    reader from = {.conversion = conversion,
                   .file = file,
                   .list = list,
                   .bounds = bounds,
                   .overlay = {.builder = &conversion->builder, .layout = layout}};
    from.lines = (cm_pdb_lines){.overlay = &from.overlay, .names = names};
    cm_pdb_types_init(&from.types, file);
    CM_SCOPED(cm_buf) bytes = {0};
    for (cm_cursor in = cm_cursor_over(list); in.rest.size;) {
        module each = take_module(&from, &in, &bytes);
        cm_pdb_lines_read(&from.lines, each.subsections);
        from.shows_parameters = true;
        read_symbols(&from, each.symbols);
    }
    cm_pdb_types_deinit(&from.types);
    cm_line_overlay_deinit(&from.overlay);
    cm_pdb_lines_deinit(&from.lines);
    cm_string_map_deinit(&from.exports);
    cm_intmap_deinit(&from.inlinee_names);
    cm_intmap_deinit(&from.names_by_start);
    free(from.open_sites.items);
    cm_buf_deinit(&from.name);
}
