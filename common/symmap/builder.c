#include "symmap/builder.h"

void cm_builder_deinit(cm_builder *builder) {
    cm_string_set_deinit(&builder->names);
    cm_string_set_deinit(&builder->files);
    free(builder->scopes.items);
    free(builder->ranges.items);
    free(builder->symbols.items);
    free(builder->rows.items);
    free(builder->sequences.items);
    free(builder->handler_ranges.items);
    free(builder->callables.items);
    free(builder->calls.items);
    *builder = (cm_builder){0};
}

static bool is_sane_range(uint64_t start, uint64_t size) {
    return size > 0 && size <= UINT32_MAX && start <= UINT64_MAX - size;
}

uint32_t cm_builder_add_scope(cm_builder *builder, cm_scope scope) {
    CM_VEC_PUSH(&builder->scopes, scope);
    return (uint32_t)builder->scopes.count;
}

void cm_builder_add_range(cm_builder *builder, uint32_t scope, uint64_t start, uint64_t size) {
    if (is_sane_range(start, size))
        CM_VEC_PUSH(&builder->ranges, (cm_scope_range){start, (uint32_t)size, scope});
}

void cm_builder_add_symbol(cm_builder *builder, cm_symbol symbol) {
    symbol.size = CM_MAX(symbol.size, 1);
    if (symbol.name && is_sane_range(symbol.start, symbol.size))
        CM_VEC_PUSH(&builder->symbols, symbol);
}

void cm_builder_append(cm_builder *builder, const cm_builder *part) {
    uint32_t scopes_before = (uint32_t)builder->scopes.count;
    for (size_t i = 0; i < part->scopes.count; i++) {
        cm_scope scope = part->scopes.items[i];
        scope.parent += scope.parent ? scopes_before : 0;
        CM_VEC_PUSH(&builder->scopes, scope);
    }
    for (size_t i = 0; i < part->ranges.count; i++) {
        cm_scope_range range = part->ranges.items[i];
        range.scope += scopes_before;
        CM_VEC_PUSH(&builder->ranges, range);
    }
    for (size_t i = 0; i < part->callables.count; i++) {
        CM_VEC_PUSH(&builder->callables, part->callables.items[i]);
        CM_VEC_LAST(&builder->callables).scope += scopes_before;
    }
    for (size_t i = 0; i < part->calls.count; i++) {
        CM_VEC_PUSH(&builder->calls, part->calls.items[i]);
        CM_VEC_LAST(&builder->calls).function += scopes_before;
    }
    for (size_t i = 0; i < part->sequences.count; i++) {
        cm_line_sequence sequence = part->sequences.items[i];
        if (!sequence.size)
            continue;
        CM_VEC_RESERVE(&builder->rows, builder->rows.count + sequence.row_count);
        memcpy(builder->rows.items + builder->rows.count, part->rows.items + sequence.first_row,
               sequence.row_count * sizeof(cm_line_row));
        sequence.first_row = builder->rows.count;
        builder->rows.count += sequence.row_count;
        CM_VEC_PUSH(&builder->sequences, sequence);
    }
}

int cm_scope_range_compare(const void *left, const void *right) {
    const cm_scope_range *a = left, *b = right;
    return a->start != b->start ? CM_COMPARE(a->start, b->start) : CM_COMPARE(a->scope, b->scope);
}

static int compare_symbols(const void *left, const void *right) {
    const cm_symbol *a = left, *b = right;
    return a->start != b->start ? CM_COMPARE(a->start, b->start) : CM_COMPARE(a->name, b->name);
}

void cm_builder_sort_symbols(cm_builder *builder) {
    const cm_symbol *symbols = builder->symbols.items;
    size_t in_order = 1;
    while (in_order < builder->symbols.count &&
           compare_symbols(&symbols[in_order - 1], &symbols[in_order]) <= 0)
        in_order++;
    if (in_order < builder->symbols.count)
        CM_VEC_SORT(&builder->symbols, compare_symbols);
}

size_t cm_builder_first_symbol_from(const cm_builder *builder, uint64_t start) {
    size_t low = 0, high = builder->symbols.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (builder->symbols.items[middle].start < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void cm_builder_begin_lines(cm_builder *builder, uint32_t unit, uint64_t start) {
    if (builder->sequences.count && CM_VEC_LAST(&builder->sequences).size == 0)
        builder->rows.count = builder->sequences.items[--builder->sequences.count].first_row;
    CM_VEC_PUSH(&builder->sequences,
                (cm_line_sequence){.start = start, .unit = unit, .first_row = builder->rows.count});
}

void cm_builder_add_line(cm_builder *builder, uint64_t address, cm_position position) {
    cm_line_sequence *sequence = &CM_VEC_LAST(&builder->sequences);
    uint64_t offset = address - sequence->start;
    if (offset > UINT32_MAX)
        return;
    if (sequence->row_count) {
        cm_line_row *last = &CM_VEC_LAST(&builder->rows);
        if (offset == last->offset)
            last->position = position;
        if (offset <= last->offset ||
            (position.file == last->position.file && position.line == last->position.line))
            return;
    }
    CM_VEC_PUSH(&builder->rows, (cm_line_row){(uint32_t)offset, position});
    sequence->row_count++;
}

void cm_builder_end_lines(cm_builder *builder, uint64_t end) {
    cm_line_sequence *sequence = &CM_VEC_LAST(&builder->sequences);
    if (sequence->row_count && is_sane_range(sequence->start, end - sequence->start))
        sequence->size = (uint32_t)(end - sequence->start);
}
