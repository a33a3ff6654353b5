#include "symmap/tables.h"

#include "base/cursor.h"
#include "symmap/row_page.h"

enum { PIECE_TEXT_BYTES = 400 };

bool cm_string_table_get(cm_page_table *table, uint32_t number, cm_arena *arena, cm_str *text,
                         cm_page_declaration *declared) {
    if (number-- == 0) {
        *text = (cm_str){0};
        return true;
    }
    size_t page = number >> table->shift, index = number & ((1U << table->shift) - 1);
    const cm_string_piece *piece =
        page < table->count ? cm_page_table_get(table, page, index, arena) : NULL;
    if (!piece || index - piece->first >= piece->count)
        return false;
    const cm_string_entry *entry = &piece->entries[index - piece->first];
    *text = (cm_str){(const char *)piece + entry->text_at, entry[1].text_at - entry->text_at - 1};
    if (declared)
        *declared = entry->declared;
    return true;
}

static bool describe_function(void *context, uint32_t name, cm_page_function *function) {
    cm_symmap_tables *tables = context;
    return cm_string_table_get(&tables->names, name, NULL, &function->name, &function->declared) &&
           cm_string_table_get(&tables->files, function->file, NULL, &function->path, NULL);
}

// Those from `start` until `end`, counted from `start`.
static bool read_ranges(const cm_page_table *table, uint64_t start, uint64_t end,
                        cm_record_ranges *ranges) {
    CM_SCOPED(cm_buf) plain = {0};
    for (size_t page = cm_page_table_find(table, start);
         page < table->count && table->keys[page] < end; page++)
        if (!cm_page_table_inflate(table, page, &plain) ||
            !cm_record_page_decode(cm_buf_str(&plain), table->keys[page], ranges))
            return false;
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        cm_record_range each = ranges->items[i];
        uint64_t before = start - CM_MIN(start, each.start);
        if (before < each.size && each.start < end)
            ranges->items[kept++] = (cm_record_range){each.start + before - start,
                                                      each.size - (uint32_t)before, each.record};
    }
    ranges->count = kept;
    return true;
}

static bool decode_rows(const cm_page_table *table, size_t number, cm_str bytes, cm_pieces *out) {
    const cm_symmap_tables *tables = table->owner->context;
    CM_SCOPED(cm_page_rows) page = {0};
    if (!cm_row_page_decode(bytes, &page))
        return false;
    uint64_t end = number + 1 < table->count ? table->keys[number + 1] : UINT64_MAX;
    for (cm_range_kind kind = 0; kind < CM_RANGE_KINDS; kind++)
        if (!read_ranges(&tables->ranges[kind], table->keys[number], end, &page.ranges[kind]))
            return false;
    return cm_page_rows_index(&page, describe_function, table->owner->context, out);
}

// Sets those of the names from `first` on.
static bool read_declarations(const cm_page_table *table, size_t first, size_t count,
                              cm_page_declaration *out) {
    CM_SCOPED(cm_buf) plain = {0};
    size_t each = (size_t)1 << table->shift;
    for (size_t done = 0, page = first / each; done < count && page < table->count; page++) {
        cm_page_declaration *all = cm_page_table_inflate(table, page, &plain)
                                       ? cm_declaration_page_decode(cm_buf_str(&plain), each)
                                       : NULL;
        if (!all)
            return false;
        size_t skipped = (first + done) % each, taken = CM_MIN(each - skipped, count - done);
        memcpy(out + done, all + skipped, taken * sizeof *all);
        done += taken;
        free(all);
    }
    return true;
}

// Takes some strings from `rest`, and returns how many.
static uint32_t add_string_piece(cm_str *rest, uint32_t first, size_t most,
                                 const cm_page_declaration *declared, cm_pieces *out) {
    uint32_t count = 0, ends[PIECE_TEXT_BYTES + 1] = {0};
    for (; count < most && ends[count] < CM_MIN(rest->size, PIECE_TEXT_BYTES); count++)
        ends[count + 1] = ends[count] + (uint32_t)strlen(rest->data + ends[count]) + 1;
    cm_pieces_begin(out, first);
    cm_buf_add_bytes(&out->bytes, &(cm_string_piece){first, count}, sizeof(cm_string_piece));
    uint32_t text_at = (uint32_t)(sizeof(cm_string_piece) + (count + 1) * sizeof(cm_string_entry));
    for (size_t i = 0; i <= count; i++)
        cm_buf_add_bytes(&out->bytes, &(cm_string_entry){text_at + ends[i], declared[first + i]},
                         sizeof(cm_string_entry));
    cm_buf_add_str(&out->bytes, cm_str_head(*rest, ends[count]));
    *rest = cm_str_skip(*rest, ends[count]);
    return count;
}

static bool decode_strings(const cm_page_table *table, size_t number, cm_str bytes,
                           cm_pieces *out) {
    const cm_symmap_tables *tables = table->owner->context;
    size_t count = (size_t)1 << table->shift;
    cm_page_declaration *declared = cm_alloc(count + 1, sizeof *declared);
    bool ok = bytes.size && !bytes.data[bytes.size - 1] &&
              (table != &tables->names ||
               read_declarations(&tables->declarations, number * count, count, declared));
    for (uint32_t first = 0; ok && bytes.size && first < count;)
        first += add_string_piece(&bytes, first, count - first, declared, out);
    free(declared);
    return ok;
}

static bool read_table(cm_pages *pages, cm_page_table *table, cm_str section,
                       cm_page_decoder *decode) {
    cm_cursor in = cm_cursor_over(section);
    uint64_t count = cm_cursor_varint(&in), shift = cm_cursor_varint(&in);
    if (count > section.size || shift > CM_SYMMAP_MAX_STRING_SHIFT)
        return false;
    cm_cursor index = cm_cursor_split(&in, count * CM_SYMMAP_PAGE_ENTRY_SIZE);
    if (in.failed)
        return false;
    cm_pages_add_table(pages, table, count, decode);
    table->shift = (unsigned)shift;
    for (uint64_t i = 0, start = 0; i < count; i++) {
        uint64_t key = cm_cursor_u64(&index), end = cm_cursor_u64(&index);
        cm_page_table_place(table, i, key, in.rest, start, end);
        start = end;
    }
    return true;
}

bool cm_symmap_tables_init(cm_symmap_tables *tables, cm_str file,
                           const cm_str sections[CM_SECTION_COUNT]) {
    const struct {
        cm_page_table *table;
        cm_page_decoder *decode;
        cm_symmap_section section;
        bool is_optional;
    } all[] = {
        {&tables->rows, decode_rows, CM_SECTION_ROWS, false},
        {&tables->names, decode_strings, CM_SECTION_NAMES, false},
        {&tables->files, decode_strings, CM_SECTION_FILES, false},
        {&tables->records, decode_strings, CM_SECTION_RECORDS, true},
        {&tables->declarations, NULL, CM_SECTION_DECLARATIONS, true},
        {&tables->ranges[CM_RANGES_OF_CALLS], NULL, CM_SECTION_CALLS, true},
        {&tables->ranges[CM_RANGES_OF_FUNCTIONS], NULL, CM_SECTION_TAIL_CALLED, true},
    };
    tables->pages = (cm_pages){file, CM_SYMMAP_MAX_PAGE_SIZE, .context = tables};
    for (size_t i = 0; i < CM_COUNT(all); i++) {
        cm_str section = sections[all[i].section];
        if ((section.size || !all[i].is_optional) &&
            !read_table(&tables->pages, all[i].table, section, all[i].decode))
            return false;
    }
    return true;
}
