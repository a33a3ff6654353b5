// The one writer and the one reader of results.
#include "result/reader.h"
#include "result/writer.h"
#include "signature/replay.h"
#include "unit.h"

enum { ROUNDS = 400, MOST_THREADS = 4, MOST_FRAMES = 12 };

static cm_arena arena;
static cm_json *json;
static cm_rules *rules;
static cm_signer *signer;

#define PICK(list) cm_str_of((list)[random_below(CM_COUNT(list))])
#define ASSERT_SAME(a, b) assert_true(cm_str_equal(a, b))

// Texts that look like the result's own structure must stay texts.
static cm_str any_text(void) {
    static const char *const texts[] = {
        "",  "a", "caf\xc3\xa9", "tab\t\"quote\"\n", "back\\", ",\"images\":[", "},{\"image\":",
        "}]"};
    return PICK(texts);
}

static cm_image any_image(const char *name) {
    static const char *const folders[] = {"", "/opt/app/", "/system/lib64/", "/vendor/lib/"};
    CM_SCOPED(cm_buf) path = {0};
    cm_buf_add_str(&path, PICK(folders));
    cm_buf_add(&path, name);
    cm_image image = {.path = cm_arena_copy(&arena, cm_buf_str(&path)),
                      .name = cm_str_of(name),
                      .id = cm_str_of(random_below(8) ? "c0ffee" : ""),
                      .symbols = CM_ARENA_NEW(&arena, cm_symbols, 1),
                      .is_unloaded = !random_below(8)};
    image.symbols->state = (cm_symbols_state)random_below(CM_SYMBOLS_AWAITED);
    return image;
}

static cm_inline_chain any_chain(void) {
    static const char *const names[] = {"main",       "draw(int)",    "load<char>",
                                        "save",       "f},{\"g",      "abort",
                                        "dump_stack", "start_thread", "__restore_rt"};
    uint32_t depth = random_below(5) ? 1 + (uint32_t)random_below(3) : 0;
    cm_location *locations = CM_ARENA_NEW(&arena, cm_location, depth);
    for (uint32_t i = 0; i < depth; i++)
        locations[i] = (cm_location){PICK(names), any_text(), (uint32_t)random_below(3), 0, false};
    cm_str outermost = depth ? locations[depth - 1].function : (cm_str){0};
    return (cm_inline_chain){locations, depth, depth && !random_below(8),
                             .handler_entry = (uint8_t)cm_handler_entry_by_name(outermost)};
}

static cm_thread any_thread(const cm_crash *crash, bool is_crashed) {
    cm_thread thread = {.id_is_number = random_below(2),
                        .name = any_text(),
                        .truncated = !random_below(8),
                        .frame_count = random_below(MOST_FRAMES),
                        .frames = CM_ARENA_NEW(&arena, cm_frame, MOST_FRAMES),
                        .chains = CM_ARENA_NEW(&arena, cm_inline_chain, MOST_FRAMES)};
    thread.id = thread.id_is_number ? cm_str_of("42") : any_text();
    for (size_t i = 0; i < thread.frame_count; i++) {
        cm_frame *frame = &thread.frames[i];
        frame->image = (int32_t)random_below(crash->image_count + 1) - 1;
        frame->trust = (uint8_t)(random_below(3) ? CM_TRUST_CFI : random_below(CM_TRUST_COUNT));
        frame->has_address = random_below(8);
        frame->address = frame->has_address ? random_below(UINT64_MAX) >> random_below(64) : 0;
        if (is_crashed && crash->is_walked && !random_below(3))
            frame->walked = (uint8_t)random_below(64);
        thread.chains[i] = any_chain();
    }
    return thread;
}

static cm_result any_result(void) {
    static const char *const names[] = {"app", "libgui.so", "libc.so.6", "odd\"name"};
    cm_crash *crash = CM_ARENA_NEW(&arena, cm_crash, 1);
    *crash =
        (cm_crash){.origin = {cm_str_of("c1"), any_text(), any_text(), .received_at = any_text()},
                   .timestamp = any_text(),
                   .arch = any_text(),
                   .os = any_text(),
                   .reason = random_below(8) ? any_text() : cm_str_of("stack overflow"),
                   .message = any_text(),
                   .truncated = !random_below(8),
                   .has_fault_address = random_below(2),
                   .tags = CM_ARENA_NEW(&arena, cm_tag, 1),
                   .tag_count = random_below(2),
                   .images = CM_ARENA_NEW(&arena, cm_image, CM_COUNT(names)),
                   .threads = CM_ARENA_NEW(&arena, cm_thread, MOST_THREADS),
                   .thread_count = 1 + random_below(MOST_THREADS),
                   .is_walked = random_below(2)};
    crash->dialect =
        crash->is_walked ? CM_DIALECT_PLAIN : (cm_dialect)random_below(CM_DIALECT_COUNT);
    crash->fault_address = crash->has_fault_address ? random_below(UINT64_MAX) : 0;
    crash->tags[0] = (cm_tag){cm_str_of(random_below(2) ? "images" : "failure"), any_text()};
    crash->crashed = random_below(crash->thread_count);
    for (; crash->image_count < CM_COUNT(names); crash->image_count++)
        crash->images[crash->image_count] = any_image(names[crash->image_count]);
    for (size_t i = 0; i < crash->thread_count; i++)
        crash->threads[i] = any_thread(crash, i == crash->crashed);
    const cm_project_rules *own = cm_rules_for_project(rules, crash->origin.project);
    cm_signer_set_owners(signer, own, crash);
    return (cm_result){crash, cm_sign_sure_frames(signer, own, crash, &arena, NULL),
                       cm_rules_name(rules), .user_hash = cm_str_of("0123456789abcdef")};
}

static cm_str written(const cm_result *result, size_t most_bytes) {
    CM_SCOPED(cm_buf) out = {0};
    assert_true(cm_result_write(result, most_bytes, &out));
    return cm_arena_copy(&arena, cm_buf_str(&out));
}

static cm_result read_back(cm_str text, cm_result_parts parts) {
    cm_result result;
    cm_error err;
    if (!cm_result_read(json, text, parts, &arena, &result, &err))
        fail_msg("%s: %s", err.text, text.data);
    return result;
}

// Returns how many rows `part` has.
static size_t assert_starts_alike(const cm_crash *whole, size_t thread, const cm_crash *part,
                                  size_t its_thread) {
    cm_call_cursor a = {0}, b = {0};
    while (cm_thread_next_call(&part->threads[its_thread], &b)) {
        assert_true(cm_thread_next_call(&whole->threads[thread], &a));
        const cm_image *image = cm_frame_image(whole, a.frame);
        assert_int_equal(image == NULL, b.frame->image == CM_NO_IMAGE);
        if (image)
            ASSERT_SAME(image->name, cm_frame_image(part, b.frame)->name);
        assert_int_equal(a.frame->has_address, b.frame->has_address);
        assert_int_equal(a.frame->address, b.frame->address);
        assert_int_equal(a.frame->trust, b.frame->trust);
        assert_int_equal(a.location == NULL, b.location == NULL);
        if (a.location && b.location) {
            ASSERT_SAME(a.location->function, b.location->function);
            ASSERT_SAME(a.location->file, b.location->file);
            assert_int_equal(a.location->line, b.location->line);
        }
    }
    return b.number;
}

static size_t count_rows(const cm_crash *crash, size_t thread) {
    return assert_starts_alike(crash, thread, crash, thread);
}

static void assert_same_head(const cm_result *a, const cm_result *b) {
    ASSERT_SAME(a->crash->origin.project, b->crash->origin.project);
    ASSERT_SAME(a->crash->origin.release, b->crash->origin.release);
    ASSERT_SAME(a->crash->timestamp, b->crash->timestamp);
    ASSERT_SAME(a->crash->message, b->crash->message);
    ASSERT_SAME(a->user_hash, b->user_hash);
    ASSERT_SAME(a->rules, b->rules);
    assert_int_equal(a->verdict.failure, b->verdict.failure);
    assert_int_equal(a->verdict.provisional, b->verdict.provisional);
    assert_string_equal(a->verdict.signature_id, b->verdict.signature_id);
    assert_string_equal(a->verdict.family_id, b->verdict.family_id);
    if (cm_failure_has_frame(a->verdict.failure))
        assert_int_equal(a->verdict.failed_frame, b->verdict.failed_frame);
}

TEST(a_result_that_is_written_and_read_again_is_the_same) {
    for (int round = 0; round < ROUNDS; round++, cm_arena_reset(&arena)) {
        cm_result made = any_result();
        cm_str text = written(&made, SIZE_MAX);
        cm_result read = read_back(text, CM_RESULT_WHOLE);
        assert_string_equal(written(&read, SIZE_MAX).data, text.data);
        assert_same_head(&made, &read);
        assert_int_equal(read.crash->thread_count, made.crash->thread_count);
        for (size_t i = 0; i < made.crash->thread_count; i++) {
            assert_int_equal(assert_starts_alike(made.crash, i, read.crash, i),
                             count_rows(made.crash, i));
            for (size_t frame = 0; frame < made.crash->threads[i].frame_count; frame++)
                assert_int_equal(made.crash->threads[i].frames[frame].walked,
                                 read.crash->threads[i].frames[frame].walked);
        }
    }
}

TEST(a_result_holds_all_that_its_signature_rests_on) {
    for (int round = 0; round < ROUNDS; round++, cm_arena_reset(&arena)) {
        cm_result made = any_result();
        cm_str text = written(&made, SIZE_MAX);
        cm_result read = read_back(text, CM_RESULT_WHOLE);
        if (!cm_replay_agrees(signer, rules, read.crash, &made.verdict, &arena))
            fail_msg("%s", text.data);
    }
}

TEST(the_head_is_read_without_the_stacks) {
    for (int round = 0; round < ROUNDS; round++, cm_arena_reset(&arena)) {
        cm_result made = any_result();
        cm_str text = written(&made, SIZE_MAX);
        cm_result whole = read_back(text, CM_RESULT_WHOLE);
        text.size -= 3; // Reading ends before this.
        cm_result head = read_back(text, CM_RESULT_HEAD);
        assert_same_head(&made, &head);
        assert_int_equal(head.crash->image_count,
                         made.verdict.failure ? whole.crash->image_count : 0);
    }
}

TEST(a_cut_result_fits_and_keeps_the_innermost_frames) {
    for (int round = 0; round < ROUNDS; round++, cm_arena_reset(&arena)) {
        cm_result made = any_result();
        size_t most = 900 + random_below(3000);
        cm_str text = written(&made, most);
        cm_result read = read_back(text, CM_RESULT_WHOLE);
        assert_in_range(text.size, 0, most);
        assert_true(read.crash->truncated || written(&made, SIZE_MAX).size <= most);
        size_t crashed = read.crash->crashed;
        size_t rows = assert_starts_alike(made.crash, made.crash->crashed, read.crash, crashed);
        assert_true(read.crash->threads[crashed].truncated ||
                    rows == count_rows(made.crash, made.crash->crashed));
    }
}

TEST(a_sample_has_the_crashed_threads_frames) {
    for (int round = 0; round < ROUNDS; round++, cm_arena_reset(&arena)) {
        cm_result made = any_result(), sample;
        cm_result read = read_back(written(&made, SIZE_MAX), CM_RESULT_WHOLE);
        CM_SCOPED(cm_buf) text = {0};
        cm_result_write_sample(&read, &text);
        assert_true(
            cm_result_read_sample(json, cm_buf_str(&text), &arena, &sample, &(cm_error){0}));
        assert_int_equal(assert_starts_alike(made.crash, made.crash->crashed, sample.crash, 0),
                         count_rows(made.crash, made.crash->crashed));
        ASSERT_SAME(sample.stated->failure_message, read.stated->failure_message);
        ASSERT_SAME(sample.crash->message, made.crash->message);
    }
}

TEST(a_stored_sample_of_the_first_release_reads) {
    static const char text[] =
        "{\"id\":\"c\",\"release\":\"1.0\",\"fault_address\":\"0x8\",\"rules\":\"default/1\","
        "\"frames\":[{\"image\":\"app\",\"offset\":\"0x10\",\"status\":\"resolved\","
        "\"function\":\"at\",\"file\":\"a.c\",\"line\":7,\"inline\":true,\"trust\":\"context\"},"
        "{\"image\":\"app\",\"offset\":\"0x10\",\"status\":\"resolved\",\"function\":\"draw\","
        "\"trust\":\"context\"},{\"address\":\"0x99\",\"status\":\"unknown\",\"trust\":\"scan\"}],"
        "\"truncated\":true,\"failure\":\"why\"}";
    cm_result sample;
    assert_true(cm_result_read_sample(json, cm_str_of(text), &arena, &sample, &(cm_error){0}));
    const cm_thread *thread = sample.crash->threads;
    assert_int_equal(thread->frame_count, 2);
    assert_int_equal(thread->chains[0].locations[0].line, 7);
    assert_int_equal(thread->frames[1].address, 0x99);
    CM_SCOPED(cm_buf) again = {0};
    cm_result_write_sample(&sample, &again);
    assert_string_equal(cm_buf_cstr(&again), text);
}

#define FRAME(image, trust) "{\"image\":\"" image "\",\"offset\":\"0x1\",\"trust\":\"" trust "\"}"
#define NAMED(name, trust) "{\"image\":\"app\",\"function\":\"" name "\",\"trust\":\"" trust "\"}"

TEST(an_older_failure_is_blamed_by_its_frames) {
    static const struct {
        const char *name, *frames, *blamed;
    } cases[] = {
        {"the first without symbols", FRAME("a.so", "prewalked") "," FRAME("b.so", "prewalked"),
         "a.so"},
        {"below the system's", FRAME("libc.so.6", "prewalked") "," FRAME("b.so", "prewalked"),
         "b.so"},
        {"below the crash handler",
         FRAME("a.so", "cfi") "," NAMED("__restore_rt", "cfi") "," FRAME("b.so", "cfi"), "b.so"},
        {"where the walk began to guess", NAMED("draw", "context") "," FRAME("b.so", "scan"),
         "app"},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        CM_SCOPED(cm_buf) text = {0};
        cm_buf_printf(&text,
                      "{\"images\":[{\"name\":\"b.so\",\"id\":\"b\",\"symbols\":\"missing\"},"
                      "{\"name\":\"a.so\",\"id\":\"a\",\"symbols\":\"missing\"},"
                      "{\"name\":\"libc.so.6\",\"id\":\"c\",\"symbols\":\"missing\"},"
                      "{\"name\":\"app\",\"id\":\"d\",\"symbols\":\"found\"}],"
                      "\"threads\":[{\"crashed\":true,\"frames\":[%s]}]}",
                      cases[i].frames);
        cm_result read = read_back(cm_buf_str(&text), CM_RESULT_WHOLE);
        const cm_image *blamed = cm_replay_blame(*read.crash, CM_FAILURE_MISSING_SYMBOLS, &arena);
        if (!blamed || !cm_str_is(blamed->name, cases[i].blamed))
            fail_msg("%s", cases[i].name);
    }
}

int main(void) {
    json = cm_json_create();
    rules = cm_rules_create(NULL, 0, &(cm_error){0});
    signer = cm_signer_create();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_that_is_written_and_read_again_is_the_same),
        cmocka_unit_test(a_result_holds_all_that_its_signature_rests_on),
        cmocka_unit_test(the_head_is_read_without_the_stacks),
        cmocka_unit_test(a_cut_result_fits_and_keeps_the_innermost_frames),
        cmocka_unit_test(a_sample_has_the_crashed_threads_frames),
        cmocka_unit_test(a_stored_sample_of_the_first_release_reads),
        cmocka_unit_test(an_older_failure_is_blamed_by_its_frames),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    cm_signer_destroy(signer);
    cm_rules_destroy(rules);
    cm_json_destroy(json);
    cm_arena_deinit(&arena);
    return failed;
}
