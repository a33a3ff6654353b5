// Rows are coded in blocks, each as its distance from the row before, so a search decodes one
// block. A scope stands just before the first block that uses it, and its place there is its
// number.
#include "symmap/row_index.h"

#include "base/put.h"

enum { BLOCK_ROWS = 24, BLOCKS = 8, INDEX_ROWS = BLOCKS * BLOCK_ROWS, CACHE_LINE = 64 };
enum { LONGEST_TEXTS = 512 }; // Of one function. Longer ones would swell a piece.

typedef struct {
    uint32_t start, last, record;
} range;

// Places count from its start.
struct cm_row_index {
    uint32_t row_count, range_counts[CM_RANGE_KINDS];
    uint32_t offsets[BLOCKS], places[BLOCKS];
    range ranges[]; // Then the scopes and the blocks.
};

typedef struct {
    const cm_page_rows *page;
    cm_describe_function *describe;
    void *context;
    cm_buf *out;
    bool has_failed;
    uint32_t last_file; // Of the last path that was added, and then its place.
    size_t last_path_at;
    size_t start;   // Of the index in hand.
    size_t *places; // Of the scopes in `out`. One before `start` is that of an earlier index.
    CM_VEC(uint32_t) unplaced;
    size_t next_range[CM_RANGE_KINDS];
} writer;

void cm_page_rows_deinit(cm_page_rows *page) {
    free(page->rows);
    free(page->scopes);
    for (cm_range_kind kind = 0; kind < CM_RANGE_KINDS; kind++)
        free(page->ranges[kind].items);
}

// The lowest bit carries the flag, and the next the sign.
static uint64_t code_of_step(uint32_t from, uint32_t to, bool flag) {
    uint32_t step = to - from;
    return (uint64_t)(step << 1 ^ -(step >> 31)) << 1 | flag;
}

static uint32_t step_of_code(uint64_t code) {
    return (uint32_t)(code >> 2) ^ -(uint32_t)(code >> 1 & 1);
}

// The bytes are our own, so they need no checks.
CM_INLINE uint64_t take(const uint8_t **at) {
    uint64_t value = *(*at)++;
    for (unsigned shift = 7; value >> shift; shift += 7)
        value += (uint64_t)(*(*at)++ - 1) << shift;
    return value;
}

static void add_text(cm_buf *out, cm_str text) {
    cm_buf_add_sized(out, text);
    cm_buf_add_char(out, '\0');
}

static cm_str take_text(const uint8_t **at) {
    size_t size = take(at);
    cm_str text = {(const char *)*at, size};
    *at += size + 1;
    return text;
}

// Neighbours mostly lie in one file, and then share its path.
static void add_function(writer *to, uint32_t name, uint32_t file) {
    cm_page_function function = {.file = file};
    to->has_failed |= !to->describe(to->context, name, &function);
    if (function.name.size + function.path.size > LONGEST_TEXTS) {
        function = (cm_page_function){0};
        file = 0;
    }
    cm_page_declaration declared = function.declared;
    cm_buf_add_varint(to->out, (uint64_t)declared.line << 1 | declared.has_no_parameters);
    cm_buf_add_varint(to->out, declared.file);
    cm_buf_add_varint(to->out, file);
    add_text(to->out, function.name);
    bool is_shared = to->last_path_at > to->start && to->last_file == file;
    cm_buf_add_varint(to->out, is_shared ? to->last_path_at - to->start : 0);
    if (is_shared)
        return;
    to->last_file = file;
    to->last_path_at = to->out->size;
    add_text(to->out, function.path);
}

cm_page_function cm_row_index_function(const cm_row_index *index, uint32_t number) {
    const uint8_t *at = (const uint8_t *)index + number;
    take(&at); // The scope's name and its parent.
    take(&at);
    uint64_t declared = take(&at);
    cm_page_function function = {
        .declared = {.line = declared >> 1 & INT32_MAX, .has_no_parameters = declared & 1}};
    function.declared.file = (uint32_t)take(&at);
    function.file = (uint32_t)take(&at);
    function.name = take_text(&at);
    uint64_t path_at = take(&at);
    at = path_at ? (const uint8_t *)index + path_at : at;
    function.path = take_text(&at);
    return function;
}

// With those around it, unless the index has them.
static void add_scope(writer *to, const cm_page_row *row) {
    uint32_t number = row->scope, outermost_file = row->position.file;
    for (; number && to->places[number] <= to->start; number = to->page->scopes[number].parent) {
        CM_VEC_PUSH(&to->unplaced, number);
        if (to->page->scopes[number].parent)
            outermost_file = to->page->scopes[number].call.file;
    }
    while (to->unplaced.count) {
        number = to->unplaced.items[--to->unplaced.count];
        const cm_page_scope *scope = &to->page->scopes[number];
        to->places[number] = to->out->size;
        cm_buf_add_varint(to->out, (uint64_t)scope->name << 1 | scope->ambiguous);
        cm_buf_add_varint(to->out,
                          scope->parent ? to->places[number] - to->places[scope->parent] : 0);
        if (scope->parent) {
            cm_buf_add_varint(to->out, scope->call.file);
            cm_buf_add_varint(to->out, scope->call.line);
        } else {
            add_function(to, scope->name, outermost_file);
        }
    }
}

cm_page_scope cm_row_index_scope(const cm_row_index *index, uint32_t number) {
    const uint8_t *at = (const uint8_t *)index + number;
    uint64_t name = take(&at), distance = take(&at);
    cm_page_scope scope = {.name = (uint32_t)(name >> 1), .ambiguous = name & 1};
    if (distance) {
        scope.parent = number - (uint32_t)distance;
        scope.call.file = (uint32_t)take(&at);
        scope.call.line = (uint32_t)take(&at);
    }
    return scope;
}

static void add_block(writer *to, const cm_page_row *rows, size_t count) {
    enum { MOST_ROW_BYTES = 20 };
    cm_page_row last = {.scope = (uint32_t)(to->out->size - to->start)};
    char *at = cm_buf_room(to->out, count * MOST_ROW_BYTES);
    for (size_t i = 0; i < count; i++) {
        cm_page_row row = rows[i];
        row.position = row.scope ? row.position : last.position;
        row.scope = row.scope ? (uint32_t)(to->places[row.scope] - to->start) : 0;
        bool has_new_file = row.position.file != last.position.file;
        bool has_more = has_new_file || row.scope != last.scope;
        if (i)
            at = cm_put_varint(at, row.offset - last.offset);
        at = cm_put_varint(at, code_of_step(last.position.line, row.position.line, has_more));
        if (has_more)
            at = cm_put_varint(at, code_of_step(last.scope, row.scope, has_new_file));
        if (has_new_file)
            at = cm_put_varint(at, row.position.file);
        last = row;
    }
    cm_buf_end_at(to->out, at);
}

// Those that begin before `end`. The last may reach into the next index too.
static uint32_t add_ranges(writer *to, cm_range_kind kind, uint64_t end) {
    const cm_record_ranges *all = &to->page->ranges[kind];
    uint32_t count = 0;
    for (size_t *next = &to->next_range[kind]; *next < all->count && all->items[*next].start < end;
         ++*next) {
        cm_record_range each = all->items[*next];
        uint64_t last = CM_MIN(each.start + each.size - 1, UINT32_MAX);
        cm_buf_add_bytes(to->out, &(range){(uint32_t)each.start, (uint32_t)last, each.record},
                         sizeof(range));
        count++;
        if (last >= end)
            break;
    }
    return count;
}

static void add_index(writer *to, const cm_page_row *rows, size_t count, uint64_t end) {
    cm_row_index index = {.row_count = (uint32_t)count};
    to->start = to->out->size;
    cm_buf_add_bytes(to->out, &index, sizeof index);
    for (cm_range_kind kind = 0; kind < CM_RANGE_KINDS; kind++)
        index.range_counts[kind] = add_ranges(to, kind, end);
    for (size_t block = 0, first = 0; first < count; block++, first += BLOCK_ROWS) {
        size_t size = CM_MIN(count - first, BLOCK_ROWS);
        for (size_t i = 0; i < size; i++)
            add_scope(to, &rows[first + i]);
        index.offsets[block] = rows[first].offset;
        index.places[block] = (uint32_t)(to->out->size - to->start);
        add_block(to, rows + first, size);
    }
    memcpy(to->out->data + to->start, &index, sizeof index);
}

bool cm_page_rows_index(const cm_page_rows *page, cm_describe_function *describe, void *context,
                        cm_pieces *out) {
    writer to = {page, describe, context, &out->bytes,
                 .places = cm_alloc(page->scope_count + 1, sizeof(size_t))};
    cm_buf_room(&out->bytes, 6 * page->row_count);
    for (size_t first = 0; first < page->row_count; first += INDEX_ROWS) {
        size_t next = CM_MIN(first + INDEX_ROWS, page->row_count);
        cm_pieces_begin(out, page->rows[first].offset);
        add_index(&to, page->rows + first, next - first,
                  next < page->row_count ? page->rows[next].offset : UINT32_MAX + 1ULL);
    }
    free(to.places);
    free(to.unplaced.items);
    return !to.has_failed;
}

static size_t find_block(const cm_row_index *index, uint64_t offset) {
    size_t found = 0;
    for (size_t block = 1; block * BLOCK_ROWS < index->row_count; block++)
        found += index->offsets[block] <= offset;
    return found;
}

cm_page_row cm_row_index_find(const cm_row_index *index, uint64_t offset) {
    size_t number = find_block(index, offset);
    const uint8_t *at = (const uint8_t *)index + index->places[number];
    cm_page_row row = {.offset = index->offsets[number], .scope = index->places[number]};
    for (size_t left = CM_MIN(index->row_count - number * BLOCK_ROWS, BLOCK_ROWS);;) {
        uint64_t code = take(&at), step;
        row.position.line += step_of_code(code);
        if (code & 1) {
            row.scope += step_of_code(code = take(&at));
            if (code & 1)
                row.position.file = (uint32_t)take(&at);
        }
        if (!--left || row.offset + (step = take(&at)) > offset)
            return row;
        row.offset += (uint32_t)step;
    }
}

uint32_t cm_row_index_record(const cm_row_index *index, cm_range_kind kind, uint64_t offset) {
    const range *ranges = index->ranges + (kind ? index->range_counts[0] : 0);
    uint32_t found = 0;
    for (size_t i = 0; i < index->range_counts[kind]; i++)
        found =
            offset - ranges[i].start <= ranges[i].last - ranges[i].start ? ranges[i].record : found;
    return found;
}

void cm_row_index_prefetch(const cm_row_index *index, uint64_t offset) {
    uintptr_t block = (uintptr_t)index + index->places[find_block(index, offset)];
    for (size_t line = 0; line < 3; line++)
        cm_prefetch(block - CACHE_LINE + line * CACHE_LINE);
}
