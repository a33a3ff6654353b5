// Runs random programs, and holds the recovered frames against the tail calls that were taken.
#include <stdio.h>

#include "resolve/tail_calls.h"
#include "symmap/reader.h"
#include "symmap/writer.h"
#include "unit.h"

enum { FUNCTIONS = 7, MOST_JUMPS = 3, SIZE = 16, CALLER = 0x1000, LONGEST_RUN = 40 };

typedef struct {
    size_t jump_count;
    uint32_t targets[MOST_JUMPS];
    bool is_through_pointer[MOST_JUMPS];
    bool lists_jumps;
} function;

static uint64_t start_of(uint32_t number) { return (uint64_t)(number + 1) * SIZE; }

static uint32_t add_function(cm_builder *builder, uint64_t start, bool lists_jumps) {
    uint32_t name = cm_string_set_add(&builder->names, cm_str_of(start == CALLER ? "main" : "f"));
    uint32_t scope = cm_builder_add_scope(builder, (cm_scope){.name = name});
    cm_builder_add_range(builder, scope, start, SIZE);
    CM_VEC_PUSH(&builder->callables,
                (cm_callable){start, .start = start, scope, .lists_tail_calls = lists_jumps});
    return scope;
}

// The caller calls function 0. With `is_tree`, one path at most leads to each function.
static void make_program(function *all, bool is_tree, cm_buf *file) {
    CM_SCOPED(cm_builder) builder = {0};
    for (uint32_t number = 0, unreached = 1; number < FUNCTIONS; number++) {
        function *each = &all[number];
        *each = (function){.lists_jumps = is_tree || random_below(10)};
        uint32_t scope = add_function(&builder, start_of(number), each->lists_jumps);
        for (size_t i = 0, most = random_below(MOST_JUMPS + 1); i < most; i++) {
            if (is_tree && (unreached == FUNCTIONS || unreached <= number))
                break;
            each->targets[i] = is_tree ? unreached++ : (uint32_t)random_below(FUNCTIONS);
            each->is_through_pointer[i] = !is_tree && !random_below(10);
            each->jump_count++;
            uint64_t target = each->is_through_pointer[i] ? 0 : start_of(each->targets[i]);
            if (each->lists_jumps || random_below(2))
                CM_VEC_PUSH(&builder.calls, (cm_call_record){start_of(number) + 1 + i, target,
                                                             .function = scope, .is_tail = true});
        }
    }
    uint32_t caller = add_function(&builder, CALLER, true);
    CM_VEC_PUSH(&builder.calls, (cm_call_record){CALLER + 5, start_of(0), .function = caller});
    cm_symmap_write(&builder, file);
}

// The stack that a crash in this function leaves, with its tail calls put back.
static cm_thread recover(cm_symmap *map, uint32_t running, cm_arena *arena) {
    cm_symbols symbols = {.state = CM_SYMBOLS_FOUND};
    const cm_crash crash = {.images = &(cm_image){.symbols = &symbols}, .image_count = 1};
    cm_thread thread = {.frames = CM_ARENA_NEW(arena, cm_frame, 2),
                        .frame_count = 2,
                        .chains = CM_ARENA_NEW(arena, cm_inline_chain, 2)};
    thread.frames[0] = (cm_frame){start_of(running) + 9, .has_address = true, .exact = true};
    thread.frames[1] = (cm_frame){CALLER + 5, .has_address = true};
    cm_tail_records *records = CM_ARENA_NEW(arena, cm_tail_records, 1);
    assert_true(cm_symmap_answer(map, &(cm_symmap_query){.offset = CALLER + 5}, NULL,
                                 (cm_location[CM_MAX_INLINE_DEPTH]){0}, &(cm_inline_chain){0},
                                 records));
    thread.chains[1].tail_records = records;
    cm_thread cached = {.frames = thread.frames, .frame_count = 2};
    cm_tail_calls_recover(&crash, &thread, arena);
    assert_false(cm_tail_calls_recover(&crash, &thread, arena));

    CM_SCOPED(cm_buf) bytes = {0};
    cm_tail_calls_write(&thread, &bytes);
    cm_cursor in = cm_cursor_over(cm_buf_str(&bytes));
    assert_true(cm_tail_calls_read(&in, &cached, arena));
    assert_int_equal(cached.frame_count, thread.frame_count);
    for (size_t i = 0; i < thread.frame_count; i++)
        assert_int_equal(cached.frames[i].address, thread.frames[i].address);
    return thread;
}

// Returns how many frames were recovered.
static size_t check_run(const function *all, cm_symmap *map, bool is_tree) {
    CM_SCOPED(cm_arena) arena = {0};
    uint64_t taken[LONGEST_RUN];
    size_t count = 0;
    uint32_t running = 0;
    while (count < LONGEST_RUN && all[running].jump_count && random_below(5)) {
        size_t jump = random_below(all[running].jump_count);
        taken[count++] = start_of(running) + 1 + jump;
        running = all[running].targets[jump];
    }
    cm_thread thread = recover(map, running, &arena);
    if (is_tree)
        assert_int_equal(thread.frame_count - 2, count);
    for (size_t i = 1; i + 1 < thread.frame_count; i++, count--) {
        while (count && taken[count - 1] != thread.frames[i].address)
            count--;
        if (!count) {
            fail_msg("a frame was invented");
            break;
        }
    }
    return thread.frame_count - 2;
}

TEST(only_calls_that_were_taken_are_recovered_and_all_of_a_single_path) {
    size_t recovered_in_graphs = 0;
    for (int round = 0; round < 600; round++) {
        function all[FUNCTIONS];
        bool is_tree = round % 6 == 0;
        CM_SCOPED(cm_buf) file = {0};
        make_program(all, is_tree, &file);
        cm_error err;
        CM_AUTO(cm_symmap) map = cm_symmap_create(cm_buf_str(&file), &err);
        for (int run = 0; run < 30; run++)
            recovered_in_graphs += check_run(all, map, is_tree) * !is_tree;
    }
    assert_true(recovered_in_graphs > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_calls_that_were_taken_are_recovered_and_all_of_a_single_path)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
