#include "symmap/flatten.h"

typedef struct {
    uint64_t priority, end;
    uint32_t scope;
} claim;

typedef struct {
    cm_builder *builder;
    cm_flat_row_sink sink;
    void *context;
    cm_flat_row last;
    CM_VEC(claim) claims; // A heap, with the highest priority first.
    // Spans come in address order, so the search for lines only ever moves forward.
    size_t next_sequence;
    CM_VEC(const cm_line_sequence *) open_sequences;
    const cm_line_sequence *sequence;
    uint32_t sequence_function;
    size_t row;
} flattener;

static void push_claim(flattener *flat, claim added) {
    size_t at = flat->claims.count;
    CM_VEC_PUSH(&flat->claims, added);
    claim *heap = flat->claims.items;
    for (; at && heap[(at - 1) / 2].priority < added.priority; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = added;
}

static void pop_claim(flattener *flat) {
    claim *heap = flat->claims.items;
    size_t count = --flat->claims.count, at = 0;
    for (size_t child = 1; child < count; at = child, child = at * 2 + 1) {
        child += child + 1 < count && heap[child + 1].priority > heap[child].priority;
        if (heap[child].priority <= heap[count].priority)
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
}

static void emit(flattener *flat, uint64_t address, uint32_t scope, cm_position position) {
    if (scope == flat->last.scope && position.file == flat->last.position.file &&
        position.line == flat->last.position.line)
        return;
    flat->last = (cm_flat_row){address, scope, position};
    flat->sink(&flat->last, flat->context);
}

static int compare_sequences(const void *left, const void *right) {
    const cm_line_sequence *a = left, *b = right;
    return a->start != b->start ? CM_COMPARE(a->start, b->start)
                                : CM_COMPARE(a->first_row, b->first_row);
}

// Copies of one function share their addresses. Its own lines are in its unit, and start nearest to
// where it is defined.
static uint64_t mismatch(const flattener *flat, const cm_line_sequence *sequence,
                         const cm_scope *function) {
    cm_position first = flat->builder->rows.items[sequence->first_row].position;
    uint32_t distance = first.file == function->declaration.file
                            ? first.line - function->declaration.line
                            : UINT32_MAX;
    return (uint64_t)(sequence->unit != function->unit) << 32 | distance;
}

static void choose_sequence(flattener *flat, uint64_t address, uint32_t function) {
    const cm_builder *builder = flat->builder;
    while (flat->next_sequence < builder->sequences.count &&
           builder->sequences.items[flat->next_sequence].start <= address) {
        CM_VEC_PUSH(&flat->open_sequences, &builder->sequences.items[flat->next_sequence]);
        flat->next_sequence++;
    }
    const cm_scope *scope = cm_builder_scope(builder, function);
    const cm_line_sequence *best = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < flat->open_sequences.count; i++) {
        const cm_line_sequence *each = flat->open_sequences.items[i];
        if (address - each->start >= each->size)
            continue;
        flat->open_sequences.items[kept++] = each;
        if (!best || mismatch(flat, each, scope) < mismatch(flat, best, scope))
            best = each;
    }
    flat->open_sequences.count = kept;
    if (best != flat->sequence)
        flat->row = 0;
    flat->sequence = best;
    flat->sequence_function = function;
}

// Emits the rows of the chosen sequence that fall in the span, and returns where they end.
static uint64_t emit_lines(flattener *flat, uint64_t start, uint64_t end, uint32_t scope) {
    const cm_line_sequence *sequence = flat->sequence;
    const cm_line_row *rows = flat->builder->rows.items + sequence->first_row;
    end = CM_MIN(end, sequence->start + sequence->size);
    while (flat->row + 1 < sequence->row_count &&
           sequence->start + rows[flat->row + 1].offset <= start)
        flat->row++;
    bool has_row = sequence->start + rows[flat->row].offset <= start;
    emit(flat, start, scope, has_row ? rows[flat->row].position : (cm_position){0});
    for (size_t i = flat->row + has_row;
         i < sequence->row_count && rows[i].offset < end - sequence->start; i++)
        emit(flat, sequence->start + rows[i].offset, scope, rows[i].position);
    return end;
}

static void emit_span(flattener *flat, uint64_t start, uint64_t end, uint32_t scope) {
    const cm_builder *builder = flat->builder;
    uint32_t function = cm_builder_function_of(builder, scope);
    while (start < end) {
        if (function != flat->sequence_function || !flat->sequence ||
            start - flat->sequence->start >= flat->sequence->size)
            choose_sequence(flat, start, function);
        if (flat->sequence) {
            start = emit_lines(flat, start, end, scope);
        } else {
            emit(flat, start, scope, (cm_position){0});
            bool more = flat->next_sequence < builder->sequences.count;
            start = more ? builder->sequences.items[flat->next_sequence].start : end;
        }
    }
}

void cm_builder_flatten(cm_builder *builder, uint32_t first_symbol, cm_flat_row_sink sink,
                        void *context) {
    CM_VEC_SORT(&builder->sequences, compare_sequences);
    flattener flat = {.builder = builder, .sink = sink, .context = context};
    const cm_scope_range *ranges = builder->ranges.items;
    size_t count = builder->ranges.count, next = 0;
    for (uint64_t address = 0; next < count || flat.claims.count;) {
        for (; next < count && ranges[next].start == address; next++) {
            uint32_t scope = ranges[next].scope;
            uint64_t priority = (uint64_t)(scope < first_symbol) << 32 | scope;
            push_claim(&flat, (claim){priority, address + ranges[next].size, scope});
        }
        while (flat.claims.count && flat.claims.items[0].end <= address)
            pop_claim(&flat);
        uint64_t end = next < count ? ranges[next].start : UINT64_MAX;
        if (flat.claims.count) {
            end = CM_MIN(end, flat.claims.items[0].end);
            emit_span(&flat, address, end, flat.claims.items[0].scope);
        } else {
            emit(&flat, address, 0, (cm_position){0});
        }
        address = end;
    }
    free(flat.claims.items);
    free((void *)flat.open_sequences.items);
}
