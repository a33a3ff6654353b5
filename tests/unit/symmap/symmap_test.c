#include <stdio.h>

#include "symmap/format.h"
#include "symmap/reader.h"
#include "symmap/writer.h"
#include "unit.h"

enum { FUNCTIONS = 600, SIZE = 64, DEEPEST = 5 };

// Function N has SIZE bytes, of which byte B is on line B and inside B % DEEPEST inlined calls.
static uint64_t start_of(uint32_t function) {
    return function * 2ULL * SIZE + ((uint64_t)(function / 400) << 40);
}

static uint32_t name_of(cm_builder *builder, uint32_t number) {
    char text[16];
    snprintf(text, sizeof text, "f%u", number);
    return cm_string_set_add(&builder->names, cm_str_of(text));
}

static void write_sample(uint32_t functions, cm_buf *out) {
    CM_SCOPED(cm_builder) builder = {0};
    uint32_t file = cm_string_set_add(&builder.files, cm_str_of("a.c"));
    for (uint32_t function = 0; function < functions; function++) {
        uint32_t scopes[DEEPEST];
        for (uint32_t depth = 0; depth < DEEPEST; depth++)
            scopes[depth] = cm_builder_add_scope(
                &builder, (cm_scope){.name = name_of(&builder, function + depth),
                                     .parent = depth ? scopes[depth - 1] : 0,
                                     .position = {file, 1000 + depth}});
        cm_builder_begin_lines(&builder, 0, start_of(function));
        for (uint32_t byte = 0; byte < SIZE; byte++) {
            cm_builder_add_line(&builder, start_of(function) + byte, (cm_position){file, byte});
            cm_builder_add_range(&builder, scopes[byte % DEEPEST], start_of(function) + byte, 1);
        }
        cm_builder_end_lines(&builder, start_of(function) + SIZE);
    }
    cm_symmap_write(&builder, out);
}

TEST(a_written_mapping_reads_back) {
    cm_buf bytes = {0};
    cm_error err;
    write_sample(FUNCTIONS, &bytes);
    cm_symmap *map = cm_symmap_create(cm_buf_str(&bytes), &err);
    for (uint32_t function = 0; function < FUNCTIONS; function++) {
        for (uint32_t byte = 0; byte < 2 * SIZE; byte++) {
            cm_location locations[CM_MAX_INLINE_DEPTH];
            cm_inline_chain chain;
            assert_true(cm_symmap_lookup(map, start_of(function) + byte, true, locations, &chain));
            assert_int_equal(chain.depth, byte < SIZE ? byte % DEEPEST + 1 : 0);
            for (uint32_t i = 0; i < chain.depth; i++) {
                char name[16];
                snprintf(name, sizeof name, "f%u", function + chain.depth - 1 - i);
                assert_true(cm_str_is(locations[i].function, name) &&
                            cm_str_is(locations[i].file, "a.c"));
                assert_int_equal(locations[i].line, i ? 1000 + chain.depth - i : byte);
            }
        }
    }
    cm_symmap_destroy(map);
    cm_buf_deinit(&bytes);
}

// With a fresh checksum the damage reaches the readers behind it, where the sanitizers watch.
TEST(damage_is_noticed_and_is_harmless_even_with_a_fresh_checksum) {
    cm_buf bytes = {0};
    cm_error err;
    write_sample(3, &bytes);
    for (size_t bit = 0; bit < bytes.size * 8; bit++) {
        char *copy = memcpy(cm_alloc(bytes.size, 1), bytes.data, bytes.size);
        copy[bit / 8] = (char)(copy[bit / 8] ^ 1 << bit % 8);
        assert_null(cm_symmap_create((cm_str){copy, bytes.size}, &err));
        cm_hash hash =
            cm_hash_bytes(copy + CM_SYMMAP_HEADER_SIZE, bytes.size - CM_SYMMAP_HEADER_SIZE);
        memcpy(copy + CM_SYMMAP_HASH_AT, &hash, sizeof hash);
        cm_symmap *map = cm_symmap_create((cm_str){copy, bytes.size}, &err);
        cm_location locations[CM_MAX_INLINE_DEPTH];
        cm_inline_chain chain;
        for (uint64_t offset = 0; map && offset < start_of(3); offset += 37)
            cm_symmap_lookup(map, offset, false, locations, &chain);
        cm_symmap_destroy(map);
        free(copy);
    }
    cm_buf_deinit(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_written_mapping_reads_back),
        cmocka_unit_test(damage_is_noticed_and_is_harmless_even_with_a_fresh_checksum)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
