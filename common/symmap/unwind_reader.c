#include "symmap/unwind_reader.h"

#include "base/cursor.h"
#include "symmap/file_header.h"
#include "symmap/unwind_format.h"

typedef struct {
    uint32_t start, end;
    uint32_t rule_at, rule_size; // In the page's text.
} row;

typedef struct {
    size_t count;
    row rows[]; // Then the text.
} page;

enum { RULES, CALLS, FUNCTIONS, TABLE_COUNT };

struct cm_unwind_table {
    cm_hash hash;
    uint64_t coverage;
    cm_page_table tables[TABLE_COUNT];
    cm_pages pages;
};

bool cm_unwind_probe(cm_str bytes) { return cm_str_starts(bytes, CM_UNWIND_MAGIC); }

static cm_cursor take_column(cm_cursor *in, size_t count) {
    cm_cursor column = *in;
    while (count--)
        cm_cursor_varint(in);
    return column;
}

// It makes one piece. A damaged page has no rows.
static bool decode_page(const cm_page_table *table, size_t page_number, cm_str bytes,
                        cm_pieces *out) {
    uint32_t address = (uint32_t)table->keys[page_number];
    cm_cursor in = cm_cursor_over(bytes);
    uint64_t count = cm_cursor_varint(&in);
    count = count > CM_UNWIND_ROWS_PER_PAGE ? 0 : count;
    cm_cursor gaps = take_column(&in, count), sizes = take_column(&in, count),
              numbers = take_column(&in, count);
    cm_str text = in.rest;
    size_t size = sizeof(page) + count * sizeof(row) + text.size;
    cm_pieces_begin(out, 0);
    page *made = memset(cm_buf_room(&out->bytes, size), 0, size);
    out->bytes.size = size;
    if (text.size)
        memcpy(made->rows + count, text.data, text.size);
    uint16_t first_use[CM_UNWIND_ROWS_PER_PAGE];
    for (size_t i = 0, rule_count = 0; i < count && !in.failed; i++) {
        row *each = &made->rows[i];
        uint64_t number = cm_cursor_varint(&numbers);
        if (number > rule_count)
            return true;
        if (number) {
            *each = made->rows[first_use[number - 1]];
        } else {
            each->rule_size = (uint32_t)cm_cursor_sized(&in).size;
            each->rule_at = (uint32_t)(text.size - in.rest.size) - each->rule_size;
            first_use[rule_count++] = (uint16_t)i;
        }
        each->start = address + (uint32_t)cm_cursor_varint(&gaps);
        each->end = address = each->start + (uint32_t)cm_cursor_varint(&sizes);
    }
    made->count = in.failed ? 0 : count;
    return true;
}

static void take_table(cm_pages *pages, cm_page_table *table, cm_cursor *in) {
    uint64_t count = cm_cursor_varint(in);
    cm_str index = cm_cursor_take(in, CM_MIN(count, UINT32_MAX) * CM_UNWIND_INDEX_ENTRY_SIZE);
    if (in->failed || !count)
        return;
    cm_cursor last_end = cm_cursor_at(index, index.size - sizeof(uint32_t)),
              entries = cm_cursor_over(index);
    cm_str packed = cm_cursor_take(in, cm_cursor_u32(&last_end));
    cm_pages_add_table(pages, table, count, decode_page);
    for (uint64_t i = 0, start = 0; i < count; i++) {
        uint32_t first_address = cm_cursor_u32(&entries), end = cm_cursor_u32(&entries);
        cm_page_table_place(table, i, first_address, packed, start, end);
        start = end;
    }
}

cm_unwind_table *cm_unwind_table_create(cm_str bytes, cm_error *err) {
    cm_hash hash;
    cm_cursor in = {0};
    if (!cm_file_header_open(bytes, CM_UNWIND_MAGIC, CM_UNWIND_VERSION, "file of unwind rules",
                             &hash, &in.rest, err))
        return NULL;
    cm_unwind_table *table = cm_alloc(1, sizeof *table);
    table->hash = hash;
    table->coverage = cm_cursor_varint(&in);
    table->pages = (cm_pages){bytes, .most_page_bytes = CM_UNWIND_MAX_PAGE_SIZE};
    for (int i = 0; i < TABLE_COUNT; i++)
        take_table(&table->pages, &table->tables[i], &in);
    if (table->tables[RULES].count)
        return table;
    cm_unwind_table_destroy(table);
    cm_error_set(err, CM_MALFORMED, "the file of unwind rules is damaged: it has no index");
    return NULL;
}

void cm_unwind_table_destroy(cm_unwind_table *table) {
    if (table)
        cm_pages_deinit(&table->pages);
    free(table);
}

cm_hash cm_unwind_table_hash(const cm_unwind_table *table) { return table->hash; }
uint64_t cm_unwind_table_coverage(const cm_unwind_table *table) { return table->coverage; }
cm_pages *cm_unwind_table_pages(cm_unwind_table *table) { return &table->pages; }

static cm_str find(cm_page_table *table, uint64_t offset) {
    const page *found =
        table->count ? cm_page_table_get(table, cm_page_table_find(table, offset), 0, NULL) : NULL;
    if (!found || !found->count)
        return (cm_str){0};
    size_t at = 0;
    for (size_t left = found->count; left > 1; left -= left / 2)
        at += found->rows[at + left / 2].start <= offset ? left / 2 : 0;
    const row *near = &found->rows[at];
    const char *text = (const char *)(found->rows + found->count);
    return offset >= near->start && offset < near->end
               ? (cm_str){text + near->rule_at, near->rule_size}
               : (cm_str){0};
}

cm_str cm_unwind_table_find(cm_unwind_table *table, uint64_t offset) {
    return find(&table->tables[RULES], offset);
}

bool cm_unwind_table_has_calls(const cm_unwind_table *table) {
    return table->tables[CALLS].count > 0;
}

bool cm_unwind_table_find_call(cm_unwind_table *table, uint64_t offset, cm_call_site *site) {
    cm_str bytes = find(&table->tables[CALLS], offset - 1);
    *site = cm_call_site_decode(bytes);
    return bytes.size > 0;
}

bool cm_unwind_table_find_function(cm_unwind_table *table, uint64_t offset,
                                   cm_function_facts *facts) {
    cm_str bytes = find(&table->tables[FUNCTIONS], offset);
    *facts = cm_function_facts_decode(bytes);
    return bytes.size > 0;
}
