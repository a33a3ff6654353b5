// Random claims go to a writer and to a plain table with a cell for each byte. The two must agree.
#include <stdio.h>

#include "base/file.h"
#include "symmap/reader.h"
#include "symmap/unwind_reader.h"
#include "symmap/unwind_writer.h"
#include "symmap/writer.h"
#include "unit.h"

enum { ROUNDS = 12, MOST_BYTES = 40000, DEEPEST = 6, TEXTS = 3000 };

typedef struct {
    uint32_t scope, rule;
    cm_position position;
} cell;

static cell cells[MOST_BYTES];

static uint32_t below(uint64_t limit) { return (uint32_t)random_below(limit); }

static uint32_t any_text(cm_string_set *set) {
    char text[32];
    snprintf(text, sizeof text, "text %u", below(TEXTS));
    return cm_string_set_add(set, cm_str_of(text));
}

static cm_position any_position(cm_builder *builder) {
    uint32_t file = any_text(&builder->files);
    return (cm_position){file, 1 + below(below(4) ? 50 : INT32_MAX)};
}

static void add_scopes(cm_builder *builder, uint64_t base, uint32_t start, uint32_t size) {
    for (uint32_t depth = below(DEEPEST) + 1, scope = 0; depth--;) {
        uint32_t name = any_text(&builder->names);
        scope = cm_builder_add_scope(
            builder, (cm_scope){.name = name, .parent = scope, .position = any_position(builder)});
        cm_builder_add_range(builder, scope, base + start, size);
        for (uint32_t at = start; at < start + size; at++)
            cells[at].scope = scope;
        uint32_t skipped = below(size);
        start += skipped;
        size = 1 + below(size - skipped);
    }
}

static void add_function(cm_builder *builder, uint64_t base, uint32_t start, uint32_t size) {
    add_scopes(builder, base, start, size);
    cm_builder_begin_lines(builder, 0, base + start);
    for (uint32_t at = start; at < start + size; at++) {
        bool is_new = at == start || !below(5);
        cells[at].position = is_new ? any_position(builder) : cells[at - 1].position;
        if (is_new)
            cm_builder_add_line(builder, base + at, cells[at].position);
    }
    cm_builder_end_lines(builder, base + start + size);
}

static void check_chain(const cm_builder *builder, cell wanted, cm_inline_chain chain) {
    for (uint32_t i = 0; i < chain.depth; i++) {
        assert_true(wanted.scope);
        const cm_scope *scope = cm_builder_scope(builder, wanted.scope);
        const cm_location *found = &chain.locations[i];
        assert_true(cm_str_equal(found->function, cm_string_set_get(&builder->names, scope->name)));
        assert_true(
            cm_str_equal(found->file, cm_string_set_get(&builder->files, wanted.position.file)));
        assert_int_equal(found->line, wanted.position.line);
        wanted = (cell){.scope = scope->parent, .position = scope->position};
    }
    assert_int_equal(wanted.scope, 0);
}

// Its pages are then in every state: packed, in memory, spilled, and back again.
static void check_while_spilling(cm_builder *builder, cm_symmap *map, uint64_t base, uint32_t end) {
    CM_SCOPED(cm_arena) arena = {0};
    int fd = cm_file_create_unnamed(&(cm_error){0});
    for (uint32_t lookups = 1; lookups < 5000; lookups *= 3) {
        assert_true(cm_pages_spill(cm_symmap_pages(map), fd));
        assert_int_equal(cm_pages_memory(cm_symmap_pages(map)), 0);
        for (uint32_t i = 0; i < lookups; i++) {
            uint32_t at = below(end);
            cm_symmap_query query = {base + at, .exact = true};
            for (size_t reads = 1; i % 2 && reads <= CM_SYMMAP_PREFETCH_READS; reads++)
                cm_symmap_prefetch(map, &query, reads);
            cm_location locations[CM_MAX_INLINE_DEPTH];
            cm_inline_chain chain;
            assert_true(
                cm_symmap_answer(map, &query, &arena, locations, &chain, &(cm_tail_records){0}));
            check_chain(builder, cells[at], chain);
        }
    }
}

TEST(a_random_mapping_reads_back) {
    for (int round = 0; round < ROUNDS; round++) {
        CM_SCOPED(cm_builder) builder = {0};
        CM_SCOPED(cm_buf) file = {0};
        memset(cells, 0, sizeof cells);
        uint64_t base = random_below(UINT64_C(1) << (round * 5));
        uint32_t end = MOST_BYTES >> round % 4 * 3;
        for (uint32_t start = 0, size; start + (size = 1 + below(60)) < end;) {
            add_function(&builder, base, start, size);
            start += size + below(2) * below(20);
        }
        cm_symmap_write(&builder, &file);
        cm_error err;
        CM_AUTO(cm_symmap) map = cm_symmap_create(cm_buf_str(&file), &err);
        for (uint32_t at = 0; at < end; at++) {
            cm_location locations[CM_MAX_INLINE_DEPTH];
            cm_inline_chain chain;
            assert_true(cm_symmap_lookup(map, base + at, true, locations, &chain));
            check_chain(&builder, cells[at], chain);
        }
        CM_AUTO(cm_symmap) spilled = cm_symmap_create(cm_buf_str(&file), &err);
        check_while_spilling(&builder, spilled, base, end);
    }
}

static cm_unwind_rule rule_of(uint32_t number) {
    cm_unwind_rule rule = {.head.is_for_body = number % 2,
                           .cfa = cm_step_value(7, number),
                           .return_address = cm_step_at(cm_step_value(CM_SOURCE_CFA, 0), -8)};
    rule.registers[number % CM_REGISTER_COUNT] = cm_step_value(6, -(int64_t)number);
    return rule;
}

// A later source fills only the gaps of those before it.
static void add_rules(cm_unwind_builder *builder, uint64_t base, uint32_t end) {
    for (uint32_t start = 0, size; start + (size = 1 + below(12)) < end;) {
        uint32_t number = 1 + below(below(2) ? 4 : 5000);
        cm_unwind_rule rule = rule_of(number);
        cm_unwind_builder_add(builder, base + start, base + start + size, &rule);
        for (uint32_t at = start; at < start + size; at++)
            cells[at].rule = cells[at].rule ? cells[at].rule : number;
        start += size + below(2) * below(20);
    }
    cm_unwind_builder_settle(builder);
}

TEST(a_random_unwind_file_reads_back) {
    for (int round = 0; round < ROUNDS; round++) {
        CM_SCOPED(cm_unwind_builder) builder = {0};
        CM_SCOPED(cm_buf) file = {0};
        CM_SCOPED(cm_buf) wanted = {0};
        memset(cells, 0, sizeof cells);
        uint64_t base = random_below(UINT64_C(1) << (round * 2 + 9)), covered = 0;
        uint32_t end = MOST_BYTES >> round % 4 * 3;
        for (int source = 0; source <= round % 3; source++)
            add_rules(&builder, base, end);
        cm_unwind_write(&builder, &file);
        cm_error err;
        CM_AUTO(cm_unwind_table) table = cm_unwind_table_create(cm_buf_str(&file), &err);
        for (uint32_t at = 0; at < end; at++) {
            cm_unwind_rule rule = rule_of(cells[at].rule);
            wanted.size = 0;
            if (cells[at].rule)
                cm_unwind_rule_encode(&rule, &wanted);
            covered += !cells[at].rule ? 0 : rule.head.is_for_body ? 1 : 4;
            assert_true(cm_str_equal(cm_unwind_table_find(table, base + at), cm_buf_str(&wanted)));
        }
        assert_int_equal(cm_unwind_table_coverage(table), covered);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_random_mapping_reads_back),
                                       cmocka_unit_test(a_random_unwind_file_reads_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
