#include "symmap/unwind_writer.h"

#include <endian.h>
#include <zstd.h>

#include "symmap/file_header.h"
#include "symmap/unwind_format.h"

enum { COMPRESSION_LEVEL = 6 };

void cm_unwind_builder_deinit(cm_unwind_builder *builder) {
    cm_string_set_deinit(&builder->rules);
    free(builder->settled.items);
    free(builder->fresh.items);
    free(builder->function_ranges.items);
    free(builder->calls.items);
    free(builder->functions.items);
    cm_buf_deinit(&builder->scratch);
    *builder = (cm_unwind_builder){0};
}

void cm_unwind_builder_add_bytes(cm_unwind_builder *builder, uint64_t start, uint64_t end,
                                 cm_str rule) {
    if (start < end && end <= UINT32_MAX && rule.size && rule.size <= CM_UNWIND_MAX_RULE_SIZE)
        CM_VEC_PUSH(&builder->fresh, (cm_unwind_row){(uint32_t)start, (uint32_t)end,
                                                     cm_string_set_add(&builder->rules, rule)});
}

void cm_unwind_builder_add(cm_unwind_builder *builder, uint64_t start, uint64_t end,
                           const cm_unwind_rule *rule) {
    if (start >= end || rule->cfa.kind == CM_STEP_NONE || rule->return_address.kind == CM_STEP_NONE)
        return;
    builder->scratch.size = 0;
    cm_unwind_rule_encode(rule, &builder->scratch);
    cm_unwind_builder_add_bytes(builder, start, end, cm_buf_str(&builder->scratch));
}

void cm_unwind_builder_add_call(cm_unwind_builder *builder, uint32_t returns_to,
                                cm_call_site site) {
    builder->scratch.size = 0;
    cm_call_site_encode(site, &builder->scratch);
    uint32_t text = cm_string_set_add(&builder->rules, cm_buf_str(&builder->scratch));
    CM_VEC_PUSH(&builder->calls, (cm_unwind_row){returns_to - 1, returns_to, text});
}

void cm_unwind_builder_add_function(cm_unwind_builder *builder, uint32_t start, uint32_t end,
                                    cm_function_facts facts) {
    builder->scratch.size = 0;
    cm_function_facts_encode(facts, &builder->scratch);
    uint32_t text = cm_string_set_add(&builder->rules, cm_buf_str(&builder->scratch));
    CM_VEC_PUSH(&builder->functions, (cm_unwind_row){start, end, text});
}

static int compare_rows(const void *left, const void *right) {
    const cm_unwind_row *a = left, *b = right;
    return a->start != b->start ? CM_COMPARE(a->start, b->start)
           : a->end != b->end   ? CM_COMPARE(b->end, a->end)
                                : CM_COMPARE(a->rule, b->rule);
}

static void append(cm_unwind_rows *rows, uint32_t start, uint32_t end, uint32_t rule) {
    if (start >= end)
        return;
    if (rows->count && CM_VEC_LAST(rows).end == start && CM_VEC_LAST(rows).rule == rule)
        CM_VEC_LAST(rows).end = end;
    else
        CM_VEC_PUSH(rows, (cm_unwind_row){start, end, rule});
}

// The rows that have been passed become a stack of those that are still open.
static cm_unwind_rows flatten(cm_unwind_rows *nested) {
    CM_VEC_SORT(nested, compare_rows);
    cm_unwind_rows flat = {0};
    cm_unwind_row *rows = nested->items;
    uint32_t at = 0;
    for (size_t next = 0, open = 0; next <= nested->count; next++) {
        uint32_t limit = next < nested->count ? rows[next].start : UINT32_MAX;
        while (open && at < limit) {
            uint32_t end = CM_MIN(rows[open - 1].end, limit);
            append(&flat, at, end, rows[open - 1].rule);
            at = CM_MAX(at, end);
            open -= rows[open - 1].end <= at;
        }
        at = limit;
        if (next < nested->count)
            rows[open++] = rows[next];
    }
    nested->count = 0;
    return flat;
}

void cm_unwind_builder_settle(cm_unwind_builder *builder) {
    if (!builder->fresh.count)
        return;
    cm_unwind_rows fillers = flatten(&builder->fresh), merged = {0};
    const cm_unwind_rows *settled = &builder->settled;
    uint32_t gap_start = 0;
    for (size_t i = 0, next = 0; i <= settled->count; i++) {
        uint32_t gap_end = i < settled->count ? settled->items[i].start : UINT32_MAX;
        for (; next < fillers.count; next++) {
            const cm_unwind_row *filler = &fillers.items[next];
            append(&merged, CM_MAX(filler->start, gap_start), CM_MIN(filler->end, gap_end),
                   filler->rule);
            if (filler->end > gap_end)
                break;
        }
        if (i < settled->count) {
            gap_start = settled->items[i].end;
            append(&merged, gap_end, gap_start, settled->items[i].rule);
        }
    }
    free(fillers.items);
    free(builder->settled.items);
    builder->settled = merged;
}

// A page holds its own rules, so that one look-up inflates one page.
static void encode_page(const cm_string_set *rules, const cm_unwind_row *rows, size_t count,
                        cm_buf *page) {
    CM_SCOPED(cm_intmap) numbers = {0};
    CM_SCOPED(cm_buf) texts = {0};
    cm_buf_add_varint(page, count);
    for (size_t i = 0; i < count; i++)
        cm_buf_add_varint(page, i ? rows[i].start - rows[i - 1].end : 0);
    for (size_t i = 0; i < count; i++)
        cm_buf_add_varint(page, rows[i].end - rows[i].start);
    for (size_t i = 0; i < count; i++) {
        uint32_t *number = cm_intmap_at(&numbers, rows[i].rule);
        cm_buf_add_varint(page, *number);
        if (!*number) {
            *number = (uint32_t)numbers.count;
            cm_buf_add_sized(&texts, cm_string_set_get(rules, rows[i].rule));
        }
    }
    cm_buf_add_str(page, cm_buf_str(&texts));
}

static void add_packed(ZSTD_CCtx *zstd, cm_str page, cm_buf *out) {
    size_t room = ZSTD_compressBound(page.size);
    size_t size = ZSTD_compressCCtx(zstd, cm_buf_room(out, room), room, page.data, page.size,
                                    COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        abort(); // With enough room, only a lack of memory fails.
    out->size += size;
}

static void add_table(const cm_string_set *rules, const cm_unwind_rows *rows, cm_buf *out) {
    cm_buf_add_varint(out, (rows->count - 1) / CM_UNWIND_ROWS_PER_PAGE + 1);
    ZSTD_CCtx *zstd = cm_allocated(ZSTD_createCCtx());
    CM_SCOPED(cm_buf) page = {0};
    CM_SCOPED(cm_buf) pages = {0};
    for (size_t first = 0; first < rows->count; first += CM_UNWIND_ROWS_PER_PAGE, page.size = 0) {
        encode_page(rules, rows->items + first,
                    CM_MIN(rows->count - first, CM_UNWIND_ROWS_PER_PAGE), &page);
        add_packed(zstd, cm_buf_str(&page), &pages);
        const uint32_t entry[] = {htole32(rows->items[first].start), htole32((uint32_t)pages.size)};
        cm_buf_add_bytes(out, entry, sizeof entry);
    }
    ZSTD_freeCCtx(zstd);
    cm_buf_add_str(out, cm_buf_str(&pages));
}

void cm_unwind_write(cm_unwind_builder *builder, cm_buf *out) {
    cm_unwind_builder_settle(builder);
    const cm_unwind_rows *rows = &builder->settled;
    if (!rows->count)
        return;
    uint64_t covered = builder->calls.count;
    for (const cm_unwind_row *row = rows->items; row < rows->items + rows->count; row++) {
        cm_cursor rule = cm_cursor_over(cm_string_set_get(&builder->rules, row->rule));
        covered += (uint64_t)(row->end - row->start) *
                   (cm_unwind_rule_take_head(&rule).is_for_body ? 1 : 4);
    }
    cm_file_header_begin(out, CM_UNWIND_MAGIC, CM_UNWIND_VERSION);
    cm_buf_add_varint(out, covered);
    add_table(&builder->rules, rows, out);
    if (builder->calls.count) {
        add_table(&builder->rules, &builder->calls, out);
        add_table(&builder->rules, &builder->functions, out);
    }
    cm_file_header_seal(out);
}
