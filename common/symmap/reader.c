#include "symmap/reader.h"

#include <endian.h>

#include "base/cursor.h"
#include "model/arch.h"
#include "symmap/file_header.h"
#include "symmap/format.h"
#include "symmap/record_page.h"
#include "symmap/row_page.h"

struct cm_symmap {
    bool has_thumb_bit;
    cm_str handler_entries; // Its own copy.
    cm_page_table rows, names, files, declarations;
    cm_page_table calls, tail_called, records;
    cm_pages pages;
    cm_hash hash;
    cm_symmap_info info;
    cm_layout layout;
};

static uint64_t read_u64(const char *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return le64toh(value);
}

static void *decode_rows(const cm_page_table *table, size_t number, cm_str bytes, size_t *memory) {
    (void)number;
    (void)table;
    return cm_row_page_decode(bytes, memory);
}

// First where each string starts in the page, for as many as a full page has, and where the last
// ends. A string that the page lacks has no length, not even its NUL's.
static void *decode_strings(const cm_page_table *table, size_t number, cm_str bytes,
                            size_t *memory) {
    (void)number;
    size_t count = (size_t)1 << table->shift, text_at = (count + 1) * sizeof(uint32_t);
    uint32_t *starts = cm_realloc(NULL, *memory = text_at + bytes.size, 1);
    memcpy((char *)starts + text_at, bytes.data, bytes.size);
    cm_cursor cursor = cm_cursor_over(bytes);
    for (size_t i = 0; i <= count && !cursor.failed; i++) {
        starts[i] = (uint32_t)(*memory - cursor.rest.size);
        if (cursor.rest.size)
            cm_cursor_cstr(&cursor);
    }
    if (!cursor.failed)
        return starts;
    free(starts);
    return NULL;
}

static void *decode_declarations(const cm_page_table *table, size_t number, cm_str bytes,
                                 size_t *memory) {
    (void)number;
    *memory = sizeof(cm_page_declaration) << table->shift;
    return cm_declaration_page_decode(bytes, (size_t)1 << table->shift);
}

static void *decode_ranges(const cm_page_table *table, size_t number, cm_str bytes,
                           size_t *memory) {
    (void)number;
    (void)table;
    return cm_record_page_decode(bytes, memory);
}

static bool read_table(cm_symmap *map, cm_page_table *table, cm_str section,
                       cm_page_decoder *decode) {
    cm_cursor cursor = cm_cursor_over(section);
    uint64_t count = cm_cursor_varint(&cursor), shift = cm_cursor_varint(&cursor);
    if (count > section.size || shift > CM_SYMMAP_MAX_STRING_SHIFT)
        return false;
    const char *index = cm_cursor_take(&cursor, count * CM_SYMMAP_PAGE_ENTRY_SIZE).data;
    if (cursor.failed)
        return false;
    cm_pages_add_table(&map->pages, table, count, decode);
    table->shift = (unsigned)shift;
    for (uint64_t i = 0, start = 0; i < count; i++, index += CM_SYMMAP_PAGE_ENTRY_SIZE) {
        uint64_t end = read_u64(index + 8);
        cm_page_table_place(table, i, read_u64(index), cursor.rest, start, end);
        start = end;
    }
    return true;
}

static bool read_tables(cm_symmap *map, const cm_str *sections) {
    const struct {
        cm_page_table *table;
        cm_str section;
        cm_page_decoder *decode;
        bool is_optional;
    } tables[] = {
        {&map->rows, sections[CM_SECTION_ROWS], decode_rows, false},
        {&map->names, sections[CM_SECTION_NAMES], decode_strings, false},
        {&map->files, sections[CM_SECTION_FILES], decode_strings, false},
        {&map->declarations, sections[CM_SECTION_DECLARATIONS], decode_declarations, true},
        {&map->calls, sections[CM_SECTION_CALLS], decode_ranges, true},
        {&map->tail_called, sections[CM_SECTION_TAIL_CALLED], decode_ranges, true},
        {&map->records, sections[CM_SECTION_RECORDS], decode_strings, true},
    };
    for (size_t i = 0; i < CM_COUNT(tables); i++)
        if ((tables[i].section.size || !tables[i].is_optional) &&
            !read_table(map, tables[i].table, tables[i].section, tables[i].decode))
            return false;
    return true;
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
        !read_tables(map, sections))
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
    map->pages = (cm_pages){bytes, .most_page_bytes = CM_SYMMAP_MAX_PAGE_SIZE};
    if (read_file(map, bytes, err))
        return map;
    cm_symmap_destroy(map);
    return NULL;
}

void cm_symmap_destroy(cm_symmap *map) {
    if (!map)
        return;
    cm_pages_deinit(&map->pages);
    free((void *)map->handler_entries.data);
    free(map);
}

const cm_symmap_info *cm_symmap_get_info(const cm_symmap *map) { return &map->info; }
const cm_layout *cm_symmap_get_layout(const cm_symmap *map) { return &map->layout; }
cm_hash cm_symmap_hash(const cm_symmap *map) { return map->hash; }
cm_pages *cm_symmap_pages(cm_symmap *map) { return &map->pages; }

CM_INLINE bool stays_spilled(cm_page_table *table, size_t page, const cm_symmap_scratch *scratch) {
    return scratch && !cm_page_table_peek(table, page) && cm_page_table_stays_spilled(table, page);
}

// A page that stays spilled lasts until the next call.
static const void *get_page(cm_page_table *table, size_t page, cm_symmap_scratch *scratch) {
    if (!stays_spilled(table, page, scratch))
        return cm_page_table_get(table, page);
    size_t size = table->pages[page].size;
    void *copy = cm_buf_room(&scratch->page, size);
    return cm_page_table_read(table, page, 0, size, copy) ? copy : NULL;
}

static bool read_string(const cm_page_table *table, size_t page, size_t index, cm_arena *arena,
                        cm_str *text) {
    uint32_t bounds[2];
    if (!cm_page_table_read(table, page, index * sizeof *bounds, sizeof bounds, bounds) ||
        bounds[0] == bounds[1])
        return false;
    size_t size = bounds[1] - bounds[0];
    char *copy = cm_arena_take(arena, size);
    *text = (cm_str){copy, size - 1};
    return cm_page_table_read(table, page, bounds[0], size, copy);
}

static bool get_string(cm_page_table *table, uint32_t number, cm_symmap_scratch *scratch,
                       cm_str *text) {
    if (number-- == 0) {
        *text = (cm_str){0};
        return true;
    }
    size_t page = number >> table->shift, index = number & ((1U << table->shift) - 1);
    if (page >= table->count)
        return false;
    if (stays_spilled(table, page, scratch))
        return read_string(table, page, index, scratch->arena, text);
    const uint32_t *starts = cm_page_table_get(table, page);
    if (!starts || starts[index] == starts[index + 1])
        return false;
    *text = (cm_str){(const char *)starts + starts[index], starts[index + 1] - starts[index] - 1};
    return true;
}

bool cm_symmap_get_file(cm_symmap *map, uint32_t number, cm_str *path) {
    return get_string(&map->files, number, NULL, path);
}

static bool get_declaration(cm_page_table *table, uint32_t name, cm_symmap_scratch *scratch,
                            cm_page_declaration *found) {
    size_t page = --name >> table->shift, index = name & ((1U << table->shift) - 1);
    if (page >= table->count)
        return true;
    if (stays_spilled(table, page, scratch))
        return cm_page_table_read(table, page, index * sizeof *found, sizeof *found, found);
    const cm_page_declaration *all = cm_page_table_get(table, page);
    if (all)
        *found = all[index];
    return all != NULL;
}

// A line in another file than the declaration's has no distance from it, and gets none.
static bool get_function_line(cm_symmap *map, uint32_t name, uint32_t file,
                              cm_symmap_scratch *scratch, cm_location *location) {
    cm_page_declaration declared = {0};
    if (file && !get_declaration(&map->declarations, name, scratch, &declared))
        return false;
    if (declared.file && declared.file != file) {
        cm_str path;
        if (!get_string(&map->files, declared.file, scratch, &path))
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

static bool read_chain(cm_symmap *map, const cm_row_index *page, cm_page_row row,
                       cm_symmap_scratch *scratch, cm_location *locations, cm_inline_chain *chain) {
    cm_position position = row.position;
    for (uint32_t number = row.scope; number;) {
        cm_page_scope scope = cm_row_index_scope(page, number);
        if (scope.name && (chain->depth + 1 < CM_MAX_INLINE_DEPTH || !scope.parent)) {
            cm_location *location = &locations[chain->depth++];
            *location = (cm_location){.line = position.line};
            if (!get_string(&map->names, scope.name, scratch, &location->function) ||
                !get_string(&map->files, position.file, scratch, &location->file) ||
                !get_function_line(map, scope.name, position.file, scratch, location))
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
    return cm_symmap_follow(map, offset, exact, &(cm_symmap_trail){0}, NULL, locations, chain);
}

bool cm_symmap_follow(cm_symmap *map, uint64_t offset, bool exact, const cm_symmap_trail *trail,
                      cm_symmap_scratch *scratch, cm_location locations[CM_MAX_INLINE_DEPTH],
                      cm_inline_chain *chain) {
    if (map->has_thumb_bit)
        offset &= ~(uint64_t)1;
    cm_handler_entry entry = handler_entry_at(map, offset);
    if (!exact && entry != CM_ENTRY_TRAMPOLINE && offset > 0) {
        entry = handler_entry_at(map, --offset);
        // The byte after a trampoline belongs to something else.
        entry = entry == CM_ENTRY_DISPATCHER ? entry : CM_ENTRY_NONE;
    }
    *chain = (cm_inline_chain){.locations = locations, .handler_entry = (uint8_t)entry};
    if (map->rows.count == 0 || offset < map->rows.keys[0])
        return true;
    if (trail->row.scope && trail->page_start + trail->offset == offset)
        return read_chain(map, trail->page, trail->row, scratch, locations, chain);
    size_t number = cm_page_table_find(&map->rows, offset);
    const cm_row_index *page = get_page(&map->rows, number, scratch);
    offset -= map->rows.keys[number];
    return page &&
           read_chain(map, page, cm_row_index_find(page, offset), scratch, locations, chain);
}

static bool find_record(cm_symmap *map, cm_page_table *table, uint64_t offset,
                        cm_symmap_scratch *scratch, cm_str *record) {
    *record = (cm_str){0};
    if (table->count == 0 || offset < table->keys[0])
        return true;
    size_t number = cm_page_table_find(table, offset);
    const cm_record_page *page = get_page(table, number, scratch);
    return page &&
           get_string(&map->records, cm_record_page_find(page, offset - table->keys[number]),
                      scratch, record);
}

bool cm_symmap_find_tail_records(cm_symmap *map, uint64_t offset, bool exact,
                                 cm_symmap_scratch *scratch, cm_tail_records *found) {
    if (map->has_thumb_bit)
        offset &= ~(uint64_t)1;
    found->of_call = (cm_str){0};
    return find_record(map, &map->tail_called, offset - !exact, scratch, &found->of_function) &&
           (exact || find_record(map, &map->calls, offset - 1, scratch, &found->of_call));
}

bool cm_symmap_must_inflate(const cm_symmap *map, uint64_t offset) {
    return map->rows.count && !map->rows.pages[cm_page_table_find(&map->rows, offset)].size;
}

static void prefetch_item(const cm_page_table *table, uint32_t number, size_t size) {
    size_t page = --number >> table->shift;
    if (page < table->count)
        cm_prefetch((uintptr_t)cm_page_table_peek(table, page) +
                    (number & ((1U << table->shift) - 1)) * size);
}

void cm_symmap_prefetch(const cm_symmap *map, uint64_t offset, size_t reads,
                        cm_symmap_trail *trail) {
    if (reads == 1 && map->rows.count) {
        size_t number = cm_page_table_find(&map->rows, offset);
        trail->page = cm_page_table_peek(&map->rows, number);
        trail->page_start = map->rows.keys[number];
        trail->offset = offset - trail->page_start;
    }
    if (!trail->page)
        return;
    if (reads < CM_SYMMAP_PREFETCH_READS) {
        cm_row_index_prefetch(trail->page, trail->offset, reads);
        return;
    }
    trail->row = cm_row_index_find(trail->page, trail->offset);
    prefetch_item(&map->files, trail->row.position.file, sizeof(uint32_t));
    for (uint32_t number = trail->row.scope; number;) {
        cm_page_scope scope = cm_row_index_scope(trail->page, number);
        prefetch_item(&map->names, scope.name, sizeof(uint32_t));
        prefetch_item(&map->declarations, scope.name, sizeof(cm_page_declaration));
        number = scope.parent;
    }
}
