#include "symmap/unwind_reader.h"

#include <stdatomic.h>
#include <zstd.h>

#include "base/cursor.h"
#include "symmap/file_header.h"
#include "symmap/unwind_format.h"

typedef struct {
    uint32_t start, end;
    uint32_t rule_at, rule_size; // In the page's text.
} row;

typedef struct {
    size_t count;
    const char *text;
    row rows[];
} page;

typedef struct {
    cm_str index, packed;
    size_t page_count;
    page *_Atomic *pages;
} paged_rows;

enum { RULES, CALLS, FUNCTIONS, TABLE_COUNT };

struct cm_unwind_table {
    cm_hash hash;
    uint64_t coverage;
    paged_rows tables[TABLE_COUNT];
    _Atomic size_t memory;
};

bool cm_unwind_probe(cm_str bytes) { return cm_str_starts(bytes, CM_UNWIND_MAGIC); }

typedef enum { FIRST_ADDRESS, PACKED_END } index_field;

static uint32_t from_index(const paged_rows *rows, size_t number, index_field field) {
    cm_cursor in =
        cm_cursor_at(rows->index, number * CM_UNWIND_INDEX_ENTRY_SIZE + (size_t)field * 4);
    return cm_cursor_u32(&in);
}

static paged_rows take_rows(cm_cursor *in) {
    uint64_t count = cm_cursor_varint(in);
    paged_rows rows = {
        .index = cm_cursor_take(in, CM_MIN(count, UINT32_MAX) * CM_UNWIND_INDEX_ENTRY_SIZE)};
    if (in->failed || !count)
        return (paged_rows){0};
    rows.packed = cm_cursor_take(in, from_index(&rows, count - 1, PACKED_END));
    rows.page_count = count;
    rows.pages = (page * _Atomic *)cm_alloc(count, sizeof *rows.pages);
    return rows;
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
    for (int i = 0; i < TABLE_COUNT; i++)
        table->tables[i] = take_rows(&in);
    if (table->tables[RULES].page_count)
        return table;
    cm_unwind_table_destroy(table);
    cm_error_set(err, CM_MALFORMED, "the file of unwind rules is damaged: it has no index");
    return NULL;
}

void cm_unwind_table_destroy(cm_unwind_table *table) {
    if (!table)
        return;
    for (paged_rows *rows = table->tables; rows < table->tables + TABLE_COUNT; rows++) {
        for (size_t i = 0; i < rows->page_count; i++)
            free(rows->pages[i]);
        free((void *)rows->pages);
    }
    free(table);
}

cm_hash cm_unwind_table_hash(const cm_unwind_table *table) { return table->hash; }
uint64_t cm_unwind_table_coverage(const cm_unwind_table *table) { return table->coverage; }
size_t cm_unwind_table_memory(const cm_unwind_table *table) { return table->memory; }

static cm_cursor take_column(cm_cursor *in, size_t count) {
    cm_cursor column = *in;
    while (count--)
        cm_cursor_varint(in);
    return column;
}

// A damaged page has no rows.
static page *decode_page(cm_str bytes, uint32_t address, size_t *memory) {
    cm_cursor in = cm_cursor_over(bytes);
    uint64_t count = cm_cursor_varint(&in);
    count = count > CM_UNWIND_ROWS_PER_PAGE ? 0 : count;
    cm_cursor gaps = take_column(&in, count), sizes = take_column(&in, count),
              numbers = take_column(&in, count);
    cm_str text = in.rest;
    *memory = sizeof(page) + count * sizeof(row) + text.size;
    page *made = cm_alloc(1, *memory);
    made->text = text.size ? memcpy(made->rows + count, text.data, text.size) : "";
    uint16_t first_use[CM_UNWIND_ROWS_PER_PAGE];
    for (size_t i = 0, rule_count = 0; i < count && !in.failed; i++) {
        row *each = &made->rows[i];
        uint64_t number = cm_cursor_varint(&numbers);
        if (number > rule_count)
            return made;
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
    return made;
}

// Two threads may inflate one page at once. That is cheaper than a lock on every look-up.
static const page *inflate_page(cm_unwind_table *table, paged_rows *rows, size_t number) {
    cm_str packed = cm_str_skip(cm_str_head(rows->packed, from_index(rows, number, PACKED_END)),
                                number ? from_index(rows, number - 1, PACKED_END) : 0);
    unsigned long long size = ZSTD_getFrameContentSize(packed.data, packed.size);
    CM_SCOPED(cm_buf) bytes = {0};
    if (size <= CM_UNWIND_MAX_PAGE_SIZE &&
        ZSTD_decompress(cm_buf_room(&bytes, size), size, packed.data, packed.size) == size)
        bytes.size = size;
    size_t memory;
    page *made = decode_page(cm_buf_str(&bytes), from_index(rows, number, FIRST_ADDRESS), &memory),
         *winner = NULL;
    if (!atomic_compare_exchange_strong(&rows->pages[number], &winner, made)) {
        free(made);
        return winner;
    }
    table->memory += memory;
    return made;
}

static cm_str find(cm_unwind_table *table, paged_rows *rows, uint64_t offset) {
    if (!rows->page_count)
        return (cm_str){0};
    size_t number = 0, at = 0;
    for (size_t left = rows->page_count; left > 1; left -= left / 2)
        number += from_index(rows, number + left / 2, FIRST_ADDRESS) <= offset ? left / 2 : 0;
    const page *found = atomic_load_explicit(&rows->pages[number], memory_order_acquire);
    found = found ? found : inflate_page(table, rows, number);
    for (size_t left = found->count; left > 1; left -= left / 2)
        at += found->rows[at + left / 2].start <= offset ? left / 2 : 0;
    const row *near = &found->rows[at];
    return found->count && offset >= near->start && offset < near->end
               ? (cm_str){found->text + near->rule_at, near->rule_size}
               : (cm_str){0};
}

cm_str cm_unwind_table_find(cm_unwind_table *table, uint64_t offset) {
    return find(table, &table->tables[RULES], offset);
}

bool cm_unwind_table_has_calls(const cm_unwind_table *table) {
    return table->tables[CALLS].page_count > 0;
}

bool cm_unwind_table_find_call(cm_unwind_table *table, uint64_t offset, cm_call_site *site) {
    cm_str bytes = find(table, &table->tables[CALLS], offset - 1);
    *site = cm_call_site_decode(bytes);
    return bytes.size > 0;
}

bool cm_unwind_table_find_function(cm_unwind_table *table, uint64_t offset,
                                   cm_function_facts *facts) {
    cm_str bytes = find(table, &table->tables[FUNCTIONS], offset);
    *facts = cm_function_facts_decode(bytes);
    return bytes.size > 0;
}
