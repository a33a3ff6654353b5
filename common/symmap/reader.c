#include "symmap/reader.h"

#include <endian.h>
#include <stdatomic.h>
#include <zstd.h>

#include "base/cursor.h"
#include "model/arch.h"
#include "symmap/file_header.h"
#include "symmap/format.h"
#include "symmap/record_page.h"
#include "symmap/row_page.h"

typedef struct {
    size_t page_count;
    unsigned shift;
    const char *index;
    cm_str pages;
    void *_Atomic *inflated;
} page_table;

struct cm_symmap {
    cm_symmap_info info;
    cm_hash hash;
    bool has_thumb_bit;
    page_table rows, names, files, declarations;
    page_table calls, tail_called, records;
    cm_str handler_entries;
    _Atomic size_t memory;
    cm_layout layout;
};

static uint64_t read_u64(const char *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return le64toh(value);
}

static uint64_t page_key(const page_table *table, size_t page) {
    return read_u64(table->index + page * CM_SYMMAP_PAGE_ENTRY_SIZE);
}

static uint64_t page_end(const page_table *table, size_t page) {
    return read_u64(table->index + page * CM_SYMMAP_PAGE_ENTRY_SIZE + 8);
}

static bool read_table(page_table *table, cm_str section) {
    cm_cursor cursor = cm_cursor_over(section);
    uint64_t count = cm_cursor_varint(&cursor), shift = cm_cursor_varint(&cursor);
    if (count > section.size || shift > CM_SYMMAP_MAX_STRING_SHIFT)
        return false;
    table->index = cm_cursor_take(&cursor, count * CM_SYMMAP_PAGE_ENTRY_SIZE).data;
    if (cursor.failed)
        return false;
    table->page_count = count;
    table->shift = (unsigned)shift;
    table->pages = cursor.rest;
    table->inflated = (void *_Atomic *)cm_alloc(count, sizeof *table->inflated);
    return true;
}

static bool read_optional_table(page_table *table, cm_str section) {
    return !section.size || read_table(table, section);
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
        !read_table(&map->rows, sections[CM_SECTION_ROWS]) ||
        !read_table(&map->names, sections[CM_SECTION_NAMES]) ||
        !read_table(&map->files, sections[CM_SECTION_FILES]) ||
        !read_optional_table(&map->declarations, sections[CM_SECTION_DECLARATIONS]) ||
        !read_optional_table(&map->calls, sections[CM_SECTION_CALLS]) ||
        !read_optional_table(&map->tail_called, sections[CM_SECTION_TAIL_CALLED]) ||
        !read_optional_table(&map->records, sections[CM_SECTION_RECORDS]))
        return cm_fail(err, CM_MALFORMED, "the mapping is damaged: a section is cut short");
    map->handler_entries = sections[CM_SECTION_HANDLER_ENTRIES];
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

static void free_table(page_table *table) {
    for (size_t i = 0; i < table->page_count; i++)
        free(table->inflated[i]);
    free((void *)table->inflated);
}

void cm_symmap_destroy(cm_symmap *map) {
    if (!map)
        return;
    free_table(&map->rows);
    free_table(&map->names);
    free_table(&map->files);
    free_table(&map->declarations);
    free_table(&map->calls);
    free_table(&map->tail_called);
    free_table(&map->records);
    free(map);
}

const cm_symmap_info *cm_symmap_get_info(const cm_symmap *map) { return &map->info; }
const cm_layout *cm_symmap_get_layout(const cm_symmap *map) { return &map->layout; }
cm_hash cm_symmap_hash(const cm_symmap *map) { return map->hash; }
size_t cm_symmap_memory(const cm_symmap *map) { return map->memory; }

static void *decode_rows(const page_table *table, cm_str bytes, size_t *memory) {
    (void)table;
    return cm_row_page_decode(bytes, memory);
}

// First where each string starts in the page, for as many as a full page has, and where the last
// ends. A string that the page lacks has no length, not even its NUL's.
static void *decode_strings(const page_table *table, cm_str bytes, size_t *memory) {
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

static void *decode_declarations(const page_table *table, cm_str bytes, size_t *memory) {
    *memory = sizeof(cm_page_declaration) << table->shift;
    return cm_declaration_page_decode(bytes, (size_t)1 << table->shift);
}

static void *decode_ranges(const page_table *table, cm_str bytes, size_t *memory) {
    (void)table;
    return cm_record_page_decode(bytes, memory);
}

typedef void *page_decoder(const page_table *table, cm_str bytes, size_t *memory);

// Two threads may inflate one page at once. That is cheaper than a lock on every look-up.
__attribute__((noinline)) static const void *inflate_page(cm_symmap *map, page_table *table,
                                                          size_t number, page_decoder *decode) {
    uint64_t start = number ? page_end(table, number - 1) : 0, end = page_end(table, number);
    if (start > end || end > table->pages.size)
        return NULL;
    const char *packed = table->pages.data + start;
    unsigned long long size = ZSTD_getFrameContentSize(packed, end - start);
    if (size > CM_SYMMAP_MAX_PAGE_SIZE)
        return NULL;
    CM_SCOPED(cm_buf) bytes = {0};
    size_t memory = 0;
    bytes.size = ZSTD_decompress(cm_buf_room(&bytes, size), size, packed, end - start);
    void *page = bytes.size == size ? decode(table, cm_buf_str(&bytes), &memory) : NULL;
    void *winner = NULL;
    if (page && !atomic_compare_exchange_strong(&table->inflated[number], &winner, page)) {
        free(page);
        return winner;
    }
    map->memory += page ? memory : 0;
    return page;
}

static const void *get_page(cm_symmap *map, page_table *table, size_t number,
                            page_decoder *decode) {
    const void *page = atomic_load_explicit(&table->inflated[number], memory_order_acquire);
    return page ? page : inflate_page(map, table, number, decode);
}

static bool get_string(cm_symmap *map, page_table *table, uint32_t number, cm_str *text) {
    if (number-- == 0) {
        *text = (cm_str){0};
        return true;
    }
    size_t page_number = number >> table->shift, index = number & ((1U << table->shift) - 1);
    const uint32_t *starts =
        page_number < table->page_count ? get_page(map, table, page_number, decode_strings) : NULL;
    if (!starts || starts[index] == starts[index + 1])
        return false;
    *text = (cm_str){(const char *)starts + starts[index], starts[index + 1] - starts[index] - 1};
    return true;
}

bool cm_symmap_get_file(cm_symmap *map, uint32_t number, cm_str *path) {
    return get_string(map, &map->files, number, path);
}

// A line in another file than the declaration's has no distance from it, and gets none.
static bool get_function_line(cm_symmap *map, uint32_t name, uint32_t file, cm_location *location) {
    page_table *table = &map->declarations;
    size_t page = --name >> table->shift;
    if (page >= table->page_count || !file)
        return true;
    const cm_page_declaration *all = get_page(map, table, page, decode_declarations);
    if (!all)
        return false;
    cm_page_declaration declared = all[name & ((1U << table->shift) - 1)];
    if (declared.file && declared.file != file) {
        cm_str path;
        if (!get_string(map, &map->files, declared.file, &path))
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

// It halves without branching on the data, which a CPU cannot predict.
static size_t find_page(const page_table *table, uint64_t offset) {
    size_t found = 0;
    for (size_t left = table->page_count; left > 1; left -= left / 2)
        found += page_key(table, found + left / 2) <= offset ? left / 2 : 0;
    return found;
}

static bool read_chain(cm_symmap *map, const cm_row_index *page, cm_page_row row,
                       cm_location *locations, cm_inline_chain *chain) {
    cm_position position = row.position;
    for (uint32_t number = row.scope; number;) {
        cm_page_scope scope = cm_row_index_scope(page, number);
        if (scope.name && (chain->depth + 1 < CM_MAX_INLINE_DEPTH || !scope.parent)) {
            cm_location *location = &locations[chain->depth++];
            *location = (cm_location){.line = position.line};
            if (!get_string(map, &map->names, scope.name, &location->function) ||
                !get_string(map, &map->files, position.file, &location->file) ||
                !get_function_line(map, scope.name, position.file, location))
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
    return cm_symmap_follow(map, offset, exact, &(cm_symmap_trail){0}, locations, chain);
}

bool cm_symmap_follow(cm_symmap *map, uint64_t offset, bool exact, const cm_symmap_trail *trail,
                      cm_location locations[CM_MAX_INLINE_DEPTH], cm_inline_chain *chain) {
    if (map->has_thumb_bit)
        offset &= ~(uint64_t)1;
    cm_handler_entry entry = handler_entry_at(map, offset);
    if (!exact && entry != CM_ENTRY_TRAMPOLINE && offset > 0) {
        entry = handler_entry_at(map, --offset);
        // The byte after a trampoline belongs to something else.
        entry = entry == CM_ENTRY_DISPATCHER ? entry : CM_ENTRY_NONE;
    }
    *chain = (cm_inline_chain){.locations = locations, .handler_entry = (uint8_t)entry};
    if (map->rows.page_count == 0 || offset < page_key(&map->rows, 0))
        return true;
    if (trail->row.scope && trail->page_start + trail->offset == offset)
        return read_chain(map, trail->page, trail->row, locations, chain);
    size_t number = find_page(&map->rows, offset);
    const cm_row_index *page = get_page(map, &map->rows, number, decode_rows);
    offset -= page_key(&map->rows, number);
    return page && read_chain(map, page, cm_row_index_find(page, offset), locations, chain);
}

static bool find_record(cm_symmap *map, page_table *table, uint64_t offset, cm_str *record) {
    *record = (cm_str){0};
    if (table->page_count == 0 || offset < page_key(table, 0))
        return true;
    size_t number = find_page(table, offset);
    const cm_record_page *page = get_page(map, table, number, decode_ranges);
    return page && get_string(map, &map->records,
                              cm_record_page_find(page, offset - page_key(table, number)), record);
}

bool cm_symmap_find_tail_records(cm_symmap *map, uint64_t offset, bool exact,
                                 cm_tail_records *found) {
    if (map->has_thumb_bit)
        offset &= ~(uint64_t)1;
    found->of_call = (cm_str){0};
    return find_record(map, &map->tail_called, offset - !exact, &found->of_function) &&
           (exact || find_record(map, &map->calls, offset - 1, &found->of_call));
}

static void prefetch_item(const page_table *table, uint32_t number, size_t size) {
    size_t page = --number >> table->shift;
    if (page < table->page_count)
        cm_prefetch((uintptr_t)table->inflated[page] +
                    (number & ((1U << table->shift) - 1)) * size);
}

void cm_symmap_prefetch(const cm_symmap *map, uint64_t offset, size_t reads,
                        cm_symmap_trail *trail) {
    if (reads == 1 && map->rows.page_count) {
        size_t number = find_page(&map->rows, offset);
        trail->page = map->rows.inflated[number];
        trail->page_start = page_key(&map->rows, number);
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
