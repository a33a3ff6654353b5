#include "symmap/writer.h"

#include <endian.h>
#include <zstd.h>

#include "base/cursor.h"
#include "symmap/format.h"
#include "symmap/row_page.h"

// Larger pages compress better, and cost more to inflate for one look-up.
enum { ROWS_PER_PAGE = 4096, STRING_PAGE_SIZE = 64 * 1024, COMPRESSION_LEVEL = 9 };

typedef struct {
    cm_buf index, pages;
} page_table;

typedef struct {
    cm_builder *builder;
    ZSTD_CCtx *zstd;
    cm_renumbering names, files;
    cm_row_encoder *encoder;
    page_table rows;
    size_t rows_in_page;
    uint64_t page_start;
    cm_flat_row previous;
    uint32_t previous_function;
} writer;

static void add_uint(cm_buf *out, uint64_t value, size_t width) {
    cm_buf_add_bytes(out, &(uint64_t){htole64(value)}, width);
}

// Each part ends a zstd block, so that each gets entropy tables of its own.
static void add_page(writer *to, page_table *table, uint64_t key, const cm_str *parts,
                     size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    ZSTD_CCtx_setPledgedSrcSize(to->zstd, size);
    size_t room = ZSTD_compressBound(size) + 64 * count;
    ZSTD_outBuffer output = {cm_buf_room(&table->pages, room), room, 0};
    for (size_t i = 0; i < count; i++) {
        ZSTD_inBuffer input = {parts[i].data, parts[i].size, 0};
        ZSTD_EndDirective then = i + 1 == count       ? ZSTD_e_end
                                 : parts[i].size > 64 ? ZSTD_e_flush
                                                      : ZSTD_e_continue;
        if (ZSTD_isError(ZSTD_compressStream2(to->zstd, &output, &input, then)))
            abort(); // With enough room, only a lack of memory fails.
    }
    table->pages.size += output.pos;
    add_uint(&table->index, key, 8);
    add_uint(&table->index, table->pages.size, 8);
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

static void add_table(cm_buf *out, cm_symmap_section kind, page_table *table, unsigned shift) {
    CM_SCOPED(cm_buf) head = {0};
    cm_buf_add_varint(&head, table->index.size / CM_SYMMAP_PAGE_ENTRY_SIZE);
    cm_buf_add_varint(&head, shift);
    const cm_str parts[] = {cm_buf_str(&head), cm_buf_str(&table->index),
                            cm_buf_str(&table->pages)};
    add_section(out, kind, parts, CM_COUNT(parts));
    cm_buf_deinit(&table->index);
    cm_buf_deinit(&table->pages);
}

static void end_row_page(writer *to) {
    if (!to->rows_in_page)
        return;
    cm_str parts[CM_COLUMN_COUNT + 1];
    cm_row_encoder_finish(to->encoder, parts);
    add_page(to, &to->rows, to->page_start, parts, CM_COUNT(parts));
    to->rows_in_page = 0;
}

static void take_stock(writer *to, const cm_flat_row *row) {
    cm_builder *builder = to->builder;
    if (to->previous_function) {
        uint32_t name = cm_builder_scope(builder, to->previous_function)->name;
        cm_handler_entry kind = cm_handler_entry_by_name(cm_string_set_get(&builder->names, name));
        if (kind != CM_ENTRY_NONE)
            CM_VEC_PUSH(&builder->handler_ranges,
                        (cm_handler_range){to->previous.address, row->address, kind});
    }
    uint32_t function = cm_builder_function_of(builder, row->scope);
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
    take_stock(to, row);
    if (to->rows_in_page == ROWS_PER_PAGE || row->address - to->page_start > UINT32_MAX)
        end_row_page(to);
    if (to->rows_in_page++ == 0)
        to->page_start = row->address;
    cm_row_encoder_add(to->encoder, row);
}

// Every page holds the same number of strings, so that a string's number says where it is.
static void add_strings(writer *to, cm_buf *out, cm_symmap_section kind, const cm_string_set *set,
                        cm_renumbering *order) {
    size_t count = order->in_use.count, total = 0;
    for (size_t i = 0; i < count; i++)
        total += cm_string_set_get(set, order->in_use.items[i]).size + 1;
    unsigned shift = 0;
    while (count && shift < CM_SYMMAP_MAX_STRING_SHIFT &&
           total / count << (shift + 1) <= STRING_PAGE_SIZE)
        shift++;

    page_table table = {0};
    CM_SCOPED(cm_buf) page = {0};
    for (size_t first = 0, each = (size_t)1 << shift; first < count; first += each) {
        page.size = 0;
        for (size_t i = first; i < CM_MIN(count, first + each); i++) {
            cm_str text = cm_str_of(cm_string_set_get(set, order->in_use.items[i]).data);
            cm_buf_add_str(&page, cm_str_clip(text, CM_SYMMAP_MAX_STRING_SIZE));
            cm_buf_add_char(&page, '\0');
        }
        cm_str bytes = cm_buf_str(&page);
        add_page(to, &table, first, &bytes, 1);
    }
    add_table(out, kind, &table, shift);
    free(order->numbers);
    free(order->in_use.items);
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
    cm_hash hash = cm_hash_str(cm_str_skip(cm_buf_str(out), CM_SYMMAP_HEADER_SIZE));
    const uint64_t words[] = {htole64(hash.low), htole64(hash.high)};
    memcpy(out->data + CM_SYMMAP_HASH_AT, words, sizeof words);
    return hash;
}

void cm_symmap_write(cm_builder *builder, cm_buf *out) {
    writer to = {
        .builder = builder,
        .zstd = ZSTD_createCCtx(),
        .names.numbers = cm_alloc(cm_string_set_count(&builder->names), sizeof(uint32_t)),
        .files.numbers = cm_alloc(cm_string_set_count(&builder->files), sizeof(uint32_t)),
    };
    if (!to.zstd)
        abort();
    ZSTD_CCtx_setParameter(to.zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(to.zstd, ZSTD_c_checksumFlag, 1);
    to.encoder = cm_row_encoder_create(builder, &to.names, &to.files);
    cm_builder_flatten(builder, add_row, &to);
    end_row_page(&to);
    cm_row_encoder_destroy(to.encoder);

    cm_buf_add(out, CM_SYMMAP_MAGIC);
    add_uint(out, CM_SYMMAP_VERSION, 4);
    cm_buf_add_bytes(out, &(cm_hash){0}, sizeof(cm_hash));
    add_info(out, &builder->info);
    add_handler_entries(out, builder);
    add_table(out, CM_SECTION_ROWS, &to.rows, 0);
    add_strings(&to, out, CM_SECTION_NAMES, &builder->names, &to.names);
    add_strings(&to, out, CM_SECTION_FILES, &builder->files, &to.files);
    ZSTD_freeCCtx(to.zstd);
    finish(out, &builder->layout);
}

cm_hash cm_symmap_rewrite_layout(cm_str file, const cm_layout *layout, cm_buf *out) {
    cm_cursor in = cm_cursor_over(file);
    cm_buf_add_str(out, cm_cursor_take(&in, CM_SYMMAP_HEADER_SIZE));
    while (in.rest.size) {
        cm_str start = in.rest;
        uint64_t kind = cm_cursor_varint(&in);
        cm_cursor_sized(&in);
        if (kind != CM_SECTION_LAYOUT)
            cm_buf_add_bytes(out, start.data, start.size - in.rest.size);
    }
    return finish(out, layout);
}
