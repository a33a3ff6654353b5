#include "symmap/reader.h"

#include <endian.h>

#include "base/cursor.h"
#include "model/arch.h"
#include "symmap/file_header.h"
#include "symmap/tables.h"

struct cm_symmap {
    bool has_thumb_bit;
    cm_str handler_entries; // Its own copy.
    cm_symmap_tables tables;
    cm_hash hash;
    cm_symmap_info info;
    cm_layout layout;
};

static uint64_t read_u64(const char *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return le64toh(value);
}

static bool read_info(cm_symmap_info *info, cm_str section) {
    cm_cursor cursor = cm_cursor_over(section);
    cm_id debug_id;
    cm_id_parse(cm_cursor_sized(&cursor), &debug_id);
    cm_debug_id_from_id(&debug_id, &info->debug_id);
    cm_id_parse(cm_cursor_sized(&cursor), &info->code_id);
    cm_symmap_info_copy(info->name, sizeof info->name, cm_cursor_sized(&cursor));
    cm_symmap_info_copy(info->arch, sizeof info->arch, cm_cursor_sized(&cursor));
    uint64_t detail = cm_cursor_varint(&cursor);
    info->detail = (cm_detail)CM_MIN(detail, CM_DETAIL_INLINES);
    info->function_count = cm_cursor_varint(&cursor);
    info->missing_parts = cm_cursor_varint(&cursor);
    info->converter = cm_cursor_varint(&cursor);
    return !cursor.failed;
}

static bool read_file(cm_symmap *map, cm_str bytes, cm_error *err) {
    if (!cm_symmap_probe(bytes))
        return cm_fail(err, CM_MALFORMED, "not a mapping file");
    cm_cursor cursor = {0};
    if (!cm_file_header_open(bytes, CM_SYMMAP_MAGIC, CM_SYMMAP_VERSION, "mapping", &map->hash,
                             &cursor.rest, err))
        return false;

    cm_str sections[CM_SECTION_COUNT] = {0};
    while (cursor.rest.size) {
        uint64_t kind = cm_cursor_varint(&cursor);
        sections[kind < CM_SECTION_COUNT ? kind : 0] = cm_cursor_sized(&cursor);
    }
    if (cursor.failed || !read_info(&map->info, sections[CM_SECTION_INFO]) ||
        !cm_symmap_tables_init(&map->tables, bytes, sections))
        return cm_fail(err, CM_MALFORMED, "the mapping is damaged: a section is cut short");
    cm_buf handler_entries = {0};
    cm_buf_add_str(&handler_entries, sections[CM_SECTION_HANDLER_ENTRIES]);
    map->handler_entries = cm_buf_str(&handler_entries);
    map->layout = cm_layout_read(sections[CM_SECTION_LAYOUT]);
    map->has_thumb_bit = cm_arch_parse(cm_str_of(map->info.arch)) == CM_ARCH_ARM;
    return true;
}

bool cm_symmap_probe(cm_str bytes) { return cm_str_starts(bytes, CM_SYMMAP_MAGIC); }

cm_symmap *cm_symmap_create(cm_str bytes, cm_error *err) {
    cm_symmap *map = cm_alloc(1, sizeof *map);
    if (read_file(map, bytes, err))
        return map;
    cm_symmap_destroy(map);
    return NULL;
}

void cm_symmap_destroy(cm_symmap *map) {
    if (!map)
        return;
    cm_pages_deinit(&map->tables.pages);
    free((void *)map->handler_entries.data);
    free(map);
}

const cm_symmap_info *cm_symmap_get_info(const cm_symmap *map) { return &map->info; }
const cm_layout *cm_symmap_get_layout(const cm_symmap *map) { return &map->layout; }
cm_hash cm_symmap_hash(const cm_symmap *map) { return map->hash; }
cm_pages *cm_symmap_pages(cm_symmap *map) { return &map->tables.pages; }

bool cm_symmap_get_file(cm_symmap *map, uint32_t number, cm_str *path) {
    return cm_string_table_get(&map->tables.files, number, NULL, path, NULL);
}

static bool read_path(cm_symmap_tables *tables, const cm_page_function *function, uint32_t file,
                      cm_arena *arena, cm_str *path) {
    *path = function->path;
    return (file && file == function->file) ||
           cm_string_table_get(&tables->files, file, arena, path, NULL);
}

// A line in another file than the declaration's has no distance from it, and gets none.
static bool read_location(cm_symmap_tables *tables, const cm_page_function *function,
                          cm_position position, cm_arena *arena, cm_location *location) {
    *location = (cm_location){.function = function->name, .line = position.line};
    cm_page_declaration declared = position.file ? function->declared : (cm_page_declaration){0};
    if (!read_path(tables, function, position.file, arena, &location->file))
        return false;
    if (declared.file && declared.file != position.file) {
        cm_str path;
        if (!read_path(tables, function, declared.file, arena, &path))
            return false;
        if (!cm_str_equal(cm_str_base_name(path), cm_str_base_name(location->file)))
            return true;
    }
    location->function_line = declared.line;
    location->has_no_parameters = declared.has_no_parameters;
    return true;
}

static cm_handler_entry handler_entry_at(const cm_symmap *map, uint64_t offset) {
    for (cm_str rest = map->handler_entries; rest.size >= CM_SYMMAP_HANDLER_ENTRY_SIZE;
         rest = cm_str_skip(rest, CM_SYMMAP_HANDLER_ENTRY_SIZE))
        if (offset >= read_u64(rest.data) && offset < read_u64(rest.data + 8))
            return rest.data[16] == CM_ENTRY_TRAMPOLINE ? CM_ENTRY_TRAMPOLINE : CM_ENTRY_DISPATCHER;
    return CM_ENTRY_NONE;
}

// The offset of the instruction that is meant.
static uint64_t instruction_of(const cm_symmap *map, const cm_symmap_query *query,
                               cm_handler_entry *entry) {
    uint64_t offset = query->offset & ~(uint64_t)map->has_thumb_bit;
    *entry = handler_entry_at(map, offset);
    if (query->exact || *entry == CM_ENTRY_TRAMPOLINE || offset == 0)
        return offset;
    // The byte after a trampoline belongs to something else.
    *entry = handler_entry_at(map, offset - 1) == CM_ENTRY_DISPATCHER ? CM_ENTRY_DISPATCHER
                                                                      : CM_ENTRY_NONE;
    return offset - 1;
}

static bool read_chain(cm_symmap_tables *tables, const cm_row_index *index, cm_page_row row,
                       cm_arena *arena, cm_location *locations, cm_inline_chain *chain) {
    cm_position position = row.position;
    for (uint32_t number = row.scope; number;) {
        cm_page_scope scope = cm_row_index_scope(index, number);
        if (scope.name && (chain->depth + 1 < CM_MAX_INLINE_DEPTH || !scope.parent)) {
            cm_page_function function = {0};
            if (!scope.parent)
                function = cm_row_index_function(index, number);
            if (!function.name.size && !cm_string_table_get(&tables->names, scope.name, arena,
                                                            &function.name, &function.declared))
                return false;
            if (!read_location(tables, &function, position, arena, &locations[chain->depth++]))
                return false;
        }
        chain->ambiguous = scope.ambiguous;
        position = scope.call;
        number = scope.parent;
    }
    return true;
}

bool cm_symmap_lookup(cm_symmap *map, uint64_t offset, bool exact,
                      cm_location locations[CM_MAX_INLINE_DEPTH], cm_inline_chain *chain) {
    return cm_symmap_answer(map, &(cm_symmap_query){offset, .exact = exact}, NULL, locations, chain,
                            &(cm_tail_records){0});
}

bool cm_symmap_answer(cm_symmap *map, const cm_symmap_query *query, cm_arena *arena,
                      cm_location locations[CM_MAX_INLINE_DEPTH], cm_inline_chain *chain,
                      cm_tail_records *records) {
    cm_symmap_tables *tables = &map->tables;
    cm_handler_entry entry;
    uint64_t offset = instruction_of(map, query, &entry);
    *chain = (cm_inline_chain){.locations = locations, .handler_entry = (uint8_t)entry};
    *records = (cm_tail_records){0};
    if (tables->rows.count == 0 || offset < tables->rows.keys[0])
        return true;
    bool is_found = query->row.scope;
    size_t page = is_found ? query->page : cm_page_table_find(&tables->rows, offset);
    offset -= tables->rows.keys[page];
    const cm_row_index *index =
        is_found ? query->index : cm_page_table_get(&tables->rows, page, offset, arena);
    if (!index)
        return false;
    uint32_t of_function = cm_row_index_record(index, CM_RANGES_OF_FUNCTIONS, offset);
    uint32_t of_call = query->exact ? 0 : cm_row_index_record(index, CM_RANGES_OF_CALLS, offset);
    return read_chain(tables, index, is_found ? query->row : cm_row_index_find(index, offset),
                      arena, locations, chain) &&
           cm_string_table_get(&tables->records, of_function, arena, &records->of_function, NULL) &&
           cm_string_table_get(&tables->records, of_call, arena, &records->of_call, NULL);
}

bool cm_symmap_must_inflate(const cm_symmap *map, uint64_t offset) {
    const cm_page_table *rows = &map->tables.rows;
    return rows->count && !rows->pages[cm_page_table_find(rows, offset)].pieces;
}

static void prefetch_lines(const void *start, size_t count) {
    enum { CACHE_LINE = 64 };
    for (size_t line = 0; start && line < count; line++)
        cm_prefetch((uintptr_t)start + line * CACHE_LINE);
}

static void prefetch_string(const cm_page_table *table, uint32_t number) {
    size_t page = --number >> table->shift;
    if (page < table->count)
        prefetch_lines(cm_page_table_peek(table, page, number & ((1U << table->shift) - 1)), 4);
}

void cm_symmap_prefetch(const cm_symmap *map, cm_symmap_query *query, size_t reads) {
    const cm_page_table *rows = &map->tables.rows;
    if (!rows->count || (reads > 3 && !query->index))
        return;
    uint64_t offset = instruction_of(map, query, &(cm_handler_entry){0});
    if (reads <= 3)
        query->page = cm_page_table_find(rows, offset);
    if (offset < rows->keys[query->page])
        return;
    offset -= rows->keys[query->page];
    if (reads == 1) {
        prefetch_lines(&rows->pages[query->page], 2);
    } else if (reads == 2) {
        prefetch_lines(rows->pages[query->page].pieces, 4);
    } else if (reads == 3) {
        query->index = cm_page_table_peek(rows, query->page, offset);
        prefetch_lines(query->index, 4);
    } else if (reads == 4) {
        cm_row_index_prefetch(query->index, offset);
    } else {
        query->row = cm_row_index_find(query->index, offset);
        cm_page_scope scope = query->row.scope ? cm_row_index_scope(query->index, query->row.scope)
                                               : (cm_page_scope){0};
        if (scope.parent) {
            prefetch_string(&map->tables.files, query->row.position.file);
            prefetch_string(&map->tables.names, scope.name);
        }
    }
}
