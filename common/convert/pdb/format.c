// Microsoft's PDB files.
#include "convert/pdb/readers.h"

enum { INFO_STREAM = 1, DBI_STREAM = 3 };
enum {
    FPO_RECORDS = 0,
    MOVES_FROM_LINKED = 4,
    SECTION_HEADERS = 5,
    FRAME_DATA = 9,
    LINKED_SECTION_HEADERS = 10
};

// The parts of the DBI stream.
typedef struct {
    uint32_t age;
    uint16_t symbol_stream, machine;
    cm_str modules, contributions, extra_streams;
} contents;

static bool read_contents(cm_str stream, contents *found) {
    cm_cursor in = cm_cursor_at(stream, 8), body = cm_cursor_at(stream, 64);
    found->age = cm_cursor_u32(&in);
    cm_cursor_take(&in, 8);
    found->symbol_stream = (uint16_t)cm_cursor_u32(&in);
    found->modules = cm_cursor_take(&body, cm_cursor_u32(&in));
    found->contributions = cm_cursor_take(&body, cm_cursor_u32(&in));
    for (int skipped = 0; skipped < 3; skipped++)
        cm_cursor_take(&body, cm_cursor_u32(&in));
    cm_cursor_u32(&in);
    uint32_t extra_size = cm_cursor_u32(&in);
    cm_cursor_take(&body, cm_cursor_u32(&in));
    found->extra_streams = cm_cursor_take(&body, extra_size);
    found->machine = (uint16_t)(cm_cursor_u32(&in) >> 16);
    return !in.failed && !body.failed;
}

static cm_str extra_stream(cm_pdb_streams *file, const contents *dbi, size_t index) {
    cm_cursor in = cm_cursor_at(dbi->extra_streams, index * 2);
    uint16_t number = cm_cursor_u16(&in);
    return in.failed || !number ? (cm_str){0} : cm_pdb_keep_stream(file, number);
}

static cm_str find_file_names(cm_pdb_streams *file, cm_cursor info) {
    cm_str names = cm_cursor_take(&info, cm_cursor_u32(&info));
    uint32_t count = (uint32_t)cm_cursor_u64(&info);
    for (int bitmap = 0; bitmap < 2; bitmap++)
        cm_cursor_take(&info, (uint64_t)cm_cursor_u32(&info) * 4);
    for (; count && !info.failed; count--) {
        cm_cursor name = cm_cursor_at(names, cm_cursor_u32(&info));
        uint32_t number = cm_cursor_u32(&info);
        if (cm_str_is(cm_cursor_cstr(&name), "/names"))
            return cm_str_skip(cm_pdb_keep_stream(file, number), 12);
    }
    return (cm_str){0};
}

// Each object file's share of the code. A public symbol never reaches into the next one's.
static void add_contributions(const contents *dbi, const cm_pdb_layout *layout, cm_starts *bounds) {
    const uint32_t with_coff_section = 0xeffe0000 + 20140516;
    cm_cursor in = cm_cursor_over(dbi->contributions);
    for (size_t size = cm_cursor_u32(&in) == with_coff_section ? 32 : 28; in.rest.size >= size;) {
        cm_cursor entry = cm_cursor_split(&in, size);
        uint16_t section = (uint16_t)cm_cursor_u32(&entry);
        uint64_t start = cm_pdb_address(layout, section, cm_cursor_u32(&entry));
        if (start)
            CM_VEC_PUSH(bounds, start + cm_cursor_u32(&entry));
    }
}

static void read_publics(cm_conversion *conversion, cm_str records, const contents *dbi,
                         const cm_pdb_layout *layout, cm_starts *bounds) {
    enum { S_PUB32 = 0x110e };
    cm_builder *builder = &conversion->builder;
    for (cm_cursor all = cm_cursor_over(records), in; all.rest.size;) {
        if (cm_pdb_take_record(&all, &in) != S_PUB32)
            continue;
        uint32_t offset = (uint32_t)(cm_cursor_u64(&in) >> 32);
        uint64_t start = cm_pdb_address(layout, cm_cursor_u16(&in), offset);
        cm_str name = cm_cursor_cstr(&in);
        // These two are data among the code.
        if (start && (cm_str_starts(name, "??_C@") || cm_str_starts(name, "__imp_")))
            CM_VEC_PUSH(bounds, start);
        else if (start)
            cm_builder_add_symbol(builder, cm_coff_symbol(conversion, dbi->machine, name, start));
    }
    CM_SCOPED(cm_code_map) code = {0};
    for (size_t i = 0; i < layout->sections.count; i++)
        cm_code_map_add(&code, layout->sections.items[i].address, layout->sections.items[i].size);
    cm_code_map_sort(&code);
    cm_stretch_symbols(builder, &code, bounds);
}

static void move_symbols(cm_builder *builder, const cm_pdb_layout *layout) {
    cm_symbol *linked = builder->symbols.items;
    size_t count = builder->symbols.count;
    memset(&builder->symbols, 0, sizeof builder->symbols);
    for (size_t i = 0; i < count; i++) {
        cm_symbol symbol = linked[i];
        cm_address_range rest = {symbol.start, symbol.start + symbol.size}, piece;
        while (cm_pdb_next_piece(layout, &rest, &piece)) {
            symbol.start = piece.start;
            symbol.size = (uint32_t)(piece.end - piece.start);
            cm_builder_add_symbol(builder, symbol);
        }
    }
    free(linked);
}

static bool read_pdb(cm_conversion *conversion, cm_error *err) {
    CM_SCOPED(cm_pdb_streams) file;
    cm_pdb_streams_init(&file, conversion->file->bytes);
    cm_cursor info = cm_cursor_at(cm_pdb_keep_stream(&file, INFO_STREAM), 8);
    uint32_t info_age = cm_cursor_u32(&info);
    cm_str guid = cm_cursor_take(&info, 16);
    contents dbi;
    bool has_contents = read_contents(cm_pdb_keep_stream(&file, DBI_STREAM), &dbi);
    if (!file.is_damaged && (!has_contents || !dbi.modules.size) &&
        !extra_stream(&file, &dbi, SECTION_HEADERS).size)
        return cm_fail(err, CM_UNSUPPORTED, "a compiler's PDB, with types only; add the linker's");
    // Tools that edit a PDB raise its first age. The image has the DBI stream's.
    conversion->builder.info.debug_id = cm_coff_debug_id(guid, dbi.age ? dbi.age : info_age);
    cm_conversion_describe(conversion, (cm_str){0}, cm_str_of(cm_coff_cpu_name(dbi.machine)));

    cm_pdb_layout layout = {.moves = extra_stream(&file, &dbi, MOVES_FROM_LINKED)};
    cm_coff_read_sections(
        extra_stream(&file, &dbi, layout.moves.size ? LINKED_SECTION_HEADERS : SECTION_HEADERS),
        &layout.sections);
    cm_starts bounds = {0};
    cm_str strings = find_file_names(&file, info);
    cm_pdb_read_modules(conversion, &file, &layout, dbi.modules, strings, &bounds);
    if (dbi.machine == CM_MACHINE_X86)
        cm_pdb_read_frames(extra_stream(&file, &dbi, FRAME_DATA),
                           extra_stream(&file, &dbi, FPO_RECORDS), strings, &layout,
                           &conversion->unwind);
    add_contributions(&dbi, &layout, &bounds);
    read_publics(conversion, cm_pdb_keep_stream(&file, dbi.symbol_stream), &dbi, &layout, &bounds);
    move_symbols(&conversion->builder, &layout);
    free(layout.sections.items);
    return file.is_damaged ? cm_fail(err, CM_MALFORMED, "the PDB is damaged or cut short")
                           : cm_conversion_emit(conversion, err);
}

static bool probe(cm_str head) { return cm_str_starts(head, CM_PDB_MAGIC); }

const cm_debug_format cm_format_pdb = {probe, read_pdb};
