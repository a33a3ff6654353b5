// Rows are coded in blocks, each as its distance from the row before, so a search decodes one
// block. Two levels of starts lead to it, each a cache line or so. A scope stands just before the
// first block that uses it, and its place there is its number.
#include "symmap/row_index.h"

#include "base/buf.h"

enum { BLOCK_ROWS = 24, GROUP_BLOCKS = 8, CACHE_LINE = 64 };

typedef struct {
    uint32_t offset, place;
} block;

struct cm_row_index {
    uint32_t row_count, block_count, group_count;
    uint32_t group_offsets[]; // Then the blocks, and then the bytes.
};

static const block *blocks_of(const cm_row_index *index) {
    return (const block *)(index->group_offsets + index->group_count);
}

static const uint8_t *bytes_of(const cm_row_index *index) {
    return (const uint8_t *)(blocks_of(index) + index->block_count);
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

static void add_scope(const cm_page_scope *scope, const uint32_t *places, cm_buf *out) {
    size_t place = out->size;
    cm_buf_add_varint(out, (uint64_t)scope->name << 1 | scope->ambiguous);
    cm_buf_add_varint(out, scope->parent ? place - places[scope->parent] : 0);
    if (scope->parent) {
        cm_buf_add_varint(out, scope->call.file);
        cm_buf_add_varint(out, scope->call.line);
    }
}

cm_page_scope cm_row_index_scope(const cm_row_index *index, uint32_t number) {
    const uint8_t *at = bytes_of(index) + number;
    uint64_t name = take(&at), distance = take(&at);
    cm_page_scope scope = {.name = (uint32_t)(name >> 1), .ambiguous = name & 1};
    if (distance) {
        scope.parent = number - (uint32_t)distance;
        scope.call.file = (uint32_t)take(&at);
        scope.call.line = (uint32_t)take(&at);
    }
    return scope;
}

static void add_block(const cm_page_row *rows, size_t count, const uint32_t *places, cm_buf *out) {
    cm_page_row last = {.scope = (uint32_t)out->size};
    for (size_t i = 0; i < count; i++) {
        cm_page_row row = rows[i];
        row.scope = places[row.scope];
        row.position = row.scope ? row.position : last.position;
        bool has_new_file = row.position.file != last.position.file;
        bool has_more = has_new_file || row.scope != last.scope;
        if (i)
            cm_buf_add_varint(out, row.offset - last.offset);
        cm_buf_add_varint(out, code_of_step(last.position.line, row.position.line, has_more));
        if (has_more)
            cm_buf_add_varint(out, code_of_step(last.scope, row.scope, has_new_file));
        if (has_new_file)
            cm_buf_add_varint(out, row.position.file);
        last = row;
    }
}

cm_row_index *cm_row_index_create(const cm_page_row *rows, size_t row_count,
                                  const cm_page_scope *scopes, size_t *memory) {
    size_t block_count = (row_count - 1) / BLOCK_ROWS + 1;
    size_t group_count = (block_count - 1) / GROUP_BLOCKS + 1;
    block *blocks = cm_alloc(block_count, sizeof *blocks);
    CM_VEC(uint32_t) places = {0};
    CM_SCOPED(cm_buf) bytes = {0};
    CM_VEC_PUSH(&places, 0);
    cm_buf_room(&bytes, 4 * row_count);
    cm_buf_add_char(&bytes, 0); // So that no scope has the number 0.
    for (size_t number = 0; number < block_count; number++) {
        const cm_page_row *first = rows + number * BLOCK_ROWS;
        size_t count = CM_MIN(row_count - number * BLOCK_ROWS, BLOCK_ROWS);
        for (size_t i = 0; i < count; i++) {
            while (places.count <= first[i].scope) {
                CM_VEC_PUSH(&places, (uint32_t)bytes.size);
                add_scope(&scopes[places.count - 1], places.items, &bytes);
            }
        }
        blocks[number] = (block){first->offset, (uint32_t)bytes.size};
        add_block(first, count, places.items, &bytes);
    }
    *memory = sizeof(cm_row_index) + group_count * sizeof(uint32_t) + block_count * sizeof *blocks +
              bytes.size;
    cm_row_index *index = cm_realloc(NULL, *memory, 1);
    *index = (cm_row_index){(uint32_t)row_count, (uint32_t)block_count, (uint32_t)group_count};
    for (size_t i = 0; i < group_count; i++)
        index->group_offsets[i] = blocks[i * GROUP_BLOCKS].offset;
    memcpy((void *)blocks_of(index), blocks, block_count * sizeof *blocks);
    memcpy((void *)bytes_of(index), bytes.data, bytes.size);
    free(blocks);
    free(places.items);
    return index;
}

// Both searches halve without branching on the data, which a CPU cannot predict.
static size_t find_group(const cm_row_index *index, uint64_t offset) {
    size_t found = 0;
    for (size_t left = index->group_count; left > 1; left -= left / 2)
        found += index->group_offsets[found + left / 2] <= offset ? left / 2 : 0;
    return found;
}

static size_t find_block(const cm_row_index *index, uint64_t offset) {
    size_t found = find_group(index, offset) * GROUP_BLOCKS;
    for (size_t left = CM_MIN(index->block_count - found, GROUP_BLOCKS); left > 1; left -= left / 2)
        found += blocks_of(index)[found + left / 2].offset <= offset ? left / 2 : 0;
    return found;
}

cm_page_row cm_row_index_find(const cm_row_index *index, uint64_t offset) {
    size_t number = find_block(index, offset);
    block found = blocks_of(index)[number];
    const uint8_t *at = bytes_of(index) + found.place;
    cm_page_row row = {.offset = found.offset, .scope = found.place};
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

void cm_row_index_prefetch(const cm_row_index *index, uint64_t offset, size_t reads) {
    uintptr_t start = reads == 1 ? (uintptr_t)index
                      : reads == 2
                          ? (uintptr_t)&blocks_of(index)[find_group(index, offset) * GROUP_BLOCKS]
                          : (uintptr_t)bytes_of(index) +
                                blocks_of(index)[find_block(index, offset)].place - CACHE_LINE;
    for (size_t line = 0; line < (reads == 2 ? 2 : 3); line++)
        cm_prefetch(start + line * CACHE_LINE);
}
