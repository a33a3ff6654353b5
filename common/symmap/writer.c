#include "symmap/writer.h"

#include <endian.h>

#include "symmap/file_header.h"
#include "symmap/format.h"
#include "symmap/packer.h"
#include "symmap/row_page.h"
#include "symmap/settle.h"
#include "symmap/tail_search.h"

// Larger pages compress better, and cost more to inflate for one look-up.
enum { STRING_PAGE_SIZE = 64 * 1024, DECLARATION_SHIFT = 9 };
enum { RANGES_PER_PAGE = 512, ROWS_WORTH_A_THREAD = 8192 };

typedef struct {
    CM_VEC(uint64_t) keys;
    size_t last_page; // The packer's number. A table's pages follow each other.
    unsigned shift;
} page_table;

typedef struct {
    cm_builder *builder;
    cm_packer *packer;
    cm_declarations functions;
    cm_renumbering files;
    cm_row_encoder *encoder;
    page_table rows, name_pages, file_pages, declaration_pages;
    page_table call_pages, tail_called_pages, record_pages;
    size_t rows_in_page;
    uint64_t page_start;
    cm_flat_row previous;
    uint32_t previous_function;
    cm_handler_entry previous_entry;
} writer;

static void add_uint(cm_buf *out, uint64_t value, size_t width) {
    cm_buf_add_bytes(out, &(uint64_t){htole64(value)}, width);
}

static void add_page(writer *to, page_table *table, uint64_t key, const cm_str *parts,
                     size_t count) {
    CM_VEC_PUSH(&table->keys, key);
    table->last_page = cm_packer_add(to->packer, parts, count);
}

static void add_section(cm_buf *out, cm_symmap_section kind, const cm_str *parts, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    cm_buf_add_varint(out, kind);
    cm_buf_add_varint(out, size);
    for (size_t i = 0; i < count; i++)
        cm_buf_add_str(out, parts[i]);
}

static void add_table(cm_buf *out, cm_symmap_section kind, const cm_packer *packer,
                      page_table *table) {
    CM_SCOPED(cm_buf) head = {0};
    size_t count = table->keys.count, end = 0;
    cm_str *parts = cm_alloc(1 + count, sizeof *parts);
    cm_buf_add_varint(&head, count);
    cm_buf_add_varint(&head, table->shift);
    for (size_t i = 0; i < count; i++) {
        parts[1 + i] = cm_packer_page(packer, table->last_page + 1 - count + i);
        add_uint(&head, table->keys.items[i], 8);
        add_uint(&head, end += parts[1 + i].size, 8);
    }
    parts[0] = cm_buf_str(&head);
    add_section(out, kind, parts, 1 + count);
    free(parts);
    free(table->keys.items);
}

static void end_row_page(writer *to) {
    if (!to->rows_in_page)
        return;
    cm_str parts[CM_COLUMN_COUNT + 1];
    cm_row_encoder_finish(to->encoder, parts);
    add_page(to, &to->rows, to->page_start, parts, CM_COUNT(parts));
    to->rows_in_page = 0;
}

static void update_summary(writer *to, const cm_flat_row *row) {
    cm_builder *builder = to->builder;
    if (to->previous_entry != CM_ENTRY_NONE)
        CM_VEC_PUSH(&builder->handler_ranges,
                    (cm_handler_range){to->previous.address, row->address, to->previous_entry});
    uint32_t function = cm_builder_function_of(builder, row->scope);
    if (function != to->previous_function)
        to->previous_entry = cm_handler_entry_by_name(cm_string_set_get(
            &builder->names, function ? cm_builder_scope(builder, function)->name : 0));
    cm_detail detail = !function                ? CM_DETAIL_NONE
                       : function != row->scope ? CM_DETAIL_INLINES
                       : row->position.line     ? CM_DETAIL_LINES
                                                : CM_DETAIL_SYMBOLS;
    builder->info.detail = CM_MAX(builder->info.detail, detail);
    builder->info.function_count += function && function != to->previous_function;
    to->previous = *row;
    to->previous_function = function;
}

static void add_row(const cm_flat_row *row, void *context) {
    writer *to = context;
    update_summary(to, row);
    if (to->rows_in_page == CM_SYMMAP_PAGE_ROWS || row->address - to->page_start > UINT32_MAX)
        end_row_page(to);
    if (to->rows_in_page++ == 0)
        to->page_start = row->address;
    cm_row_encoder_add(to->encoder, row);
}

// Every page holds the same number of strings, so that a string's number says where it is.
static void add_strings(writer *to, page_table *table, const cm_string_set *set,
                        const uint32_t *order, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += cm_string_set_get(set, order[i]).size + 1;
    unsigned shift = 0;
    while (count && shift < CM_SYMMAP_MAX_STRING_SHIFT &&
           total / count << (shift + 1) <= STRING_PAGE_SIZE)
        shift++;

    table->shift = shift;
    CM_SCOPED(cm_buf) page = {0};
    for (size_t first = 0, each = (size_t)1 << shift; first < count; first += each) {
        page.size = 0;
        for (size_t i = first; i < CM_MIN(count, first + each); i++) {
            cm_str text = cm_str_of(cm_string_set_get(set, order[i]).data);
            cm_buf_add_str(&page, cm_str_clip(text, CM_SYMMAP_MAX_STRING_SIZE));
            cm_buf_add_char(&page, '\0');
        }
        cm_str bytes = cm_buf_str(&page);
        add_page(to, table, first, &bytes, 1);
    }
}

static void add_functions(writer *to) {
    const cm_declaration *functions = to->functions.all.items;
    size_t count = to->functions.all.count, each = (size_t)1 << DECLARATION_SHIFT;
    uint32_t *names = cm_alloc(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = functions[i].name;
    add_strings(to, &to->name_pages, &to->builder->names, names, count);
    free(names);

    to->declaration_pages.shift = DECLARATION_SHIFT;
    CM_SCOPED(cm_buf) page = {0};
    for (size_t first = 0; first < count && to->files.in_use.count; first += each) {
        page.size = 0;
        cm_declaration_page_encode(functions + first, CM_MIN(count - first, each),
                                   to->files.numbers, &page);
        cm_str bytes = cm_buf_str(&page);
        add_page(to, &to->declaration_pages, first, &bytes, 1);
    }
}

static void add_ranges(writer *to, page_table *table, const cm_record_ranges *ranges) {
    for (size_t first = 0, end = 0; first < ranges->count; first = end) {
        uint64_t key = ranges->items[first].start;
        while (end < CM_MIN(ranges->count, first + RANGES_PER_PAGE) &&
               ranges->items[end].start - key <= UINT32_MAX)
            end++;
        cm_buf columns[CM_RECORD_COLUMNS] = {0};
        cm_str parts[CM_RECORD_COLUMNS];
        cm_record_page_encode(ranges->items + first, end - first, columns);
        for (size_t i = 0; i < CM_RECORD_COLUMNS; i++)
            parts[i] = cm_buf_str(&columns[i]);
        add_page(to, table, key, parts, CM_RECORD_COLUMNS);
        for (size_t i = 0; i < CM_RECORD_COLUMNS; i++)
            cm_buf_deinit(&columns[i]);
    }
}

static void add_tail_calls(writer *to) {
    CM_SCOPED(cm_tail_tables) tables = cm_tail_tables_of(to->builder);
    add_ranges(to, &to->call_pages, &tables.calls);
    add_ranges(to, &to->tail_called_pages, &tables.functions);
    size_t count = cm_string_set_count(&tables.records) - 1;
    uint32_t *order = cm_alloc(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i + 1;
    add_strings(to, &to->record_pages, &tables.records, order, count);
    free(order);
}

static void add_info(cm_buf *out, const cm_symmap_info *info) {
    CM_SCOPED(cm_buf) body = {0};
    cm_buf_add_sized(&body, cm_str_of(info->debug_id.hex));
    cm_buf_add_sized(&body, cm_str_of(info->code_id.hex));
    cm_buf_add_sized(&body, cm_str_of(info->name));
    cm_buf_add_sized(&body, cm_str_of(info->arch));
    cm_buf_add_varint(&body, info->detail);
    cm_buf_add_varint(&body, info->function_count);
    cm_buf_add_varint(&body, info->missing_parts);
    cm_buf_add_varint(&body, info->converter);
    cm_str bytes = cm_buf_str(&body);
    add_section(out, CM_SECTION_INFO, &bytes, 1);
}

static void add_handler_entries(cm_buf *out, const cm_builder *builder) {
    CM_SCOPED(cm_buf) body = {0};
    for (size_t i = 0; i < builder->handler_ranges.count; i++) {
        add_uint(&body, builder->handler_ranges.items[i].start, 8);
        add_uint(&body, builder->handler_ranges.items[i].end, 8);
        add_uint(&body, builder->handler_ranges.items[i].kind, 1);
    }
    cm_str bytes = cm_buf_str(&body);
    add_section(out, CM_SECTION_HANDLER_ENTRIES, &bytes, 1);
}

// The layout comes last, so that a file that gains one equals a file that was written with it.
static cm_hash finish(cm_buf *out, const cm_layout *layout) {
    CM_SCOPED(cm_buf) body = {0};
    cm_layout_write(layout, &body);
    cm_str bytes = cm_buf_str(&body);
    if (layout->source)
        add_section(out, CM_SECTION_LAYOUT, &bytes, 1);
    return cm_file_header_seal(out);
}

static void make_pages(cm_packer *packer, void *context) {
    writer *to = context;
    cm_builder *builder = to->builder;
    to->packer = packer;
    uint32_t first_symbol = cm_builder_settle(builder);
    to->functions = cm_declarations_start(builder);
    to->files.numbers = cm_alloc(cm_string_set_count(&builder->files), sizeof(uint32_t));
    to->encoder = cm_row_encoder_create(builder, &to->functions, &to->files);
    cm_builder_flatten(builder, first_symbol, add_row, to);
    end_row_page(to);
    cm_row_encoder_destroy(to->encoder);
    add_functions(to);
    add_strings(to, &to->file_pages, &builder->files, to->files.in_use.items,
                to->files.in_use.count);
    add_tail_calls(to);
    cm_declarations_deinit(&to->functions);
    free(to->files.numbers);
    free(to->files.in_use.items);
}

void cm_symmap_write(cm_builder *builder, cm_buf *out) {
    writer to = {.builder = builder};
    CM_AUTO(cm_packer)
    packer = cm_packer_run(builder->rows.count / ROWS_WORTH_A_THREAD, make_pages, &to);
    cm_file_header_begin(out, CM_SYMMAP_MAGIC, CM_SYMMAP_VERSION);
    add_info(out, &builder->info);
    add_handler_entries(out, builder);
    add_table(out, CM_SECTION_ROWS, packer, &to.rows);
    add_table(out, CM_SECTION_NAMES, packer, &to.name_pages);
    add_table(out, CM_SECTION_FILES, packer, &to.file_pages);
    add_table(out, CM_SECTION_DECLARATIONS, packer, &to.declaration_pages);
    add_table(out, CM_SECTION_CALLS, packer, &to.call_pages);
    add_table(out, CM_SECTION_TAIL_CALLED, packer, &to.tail_called_pages);
    add_table(out, CM_SECTION_RECORDS, packer, &to.record_pages);
    finish(out, &builder->layout);
}

cm_hash cm_symmap_rewrite_layout(cm_str file, const cm_layout *layout, cm_buf *out) {
    cm_mapping_copy_without(file, CM_SECTION_LAYOUT, out);
    return finish(out, layout);
}
