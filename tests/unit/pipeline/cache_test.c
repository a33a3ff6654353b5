#include <ftw.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/metrics.h"
#include "convert/convert.h"
#include "pipeline/pipeline.h"
#include "unit.h"

enum { EVENTS = 3000, LARGEST_BATCH = 40 };

// Two builds of one library, whose functions lie at the same offsets.
static const char *const symbol_files[] = {
    "MODULE Linux x86_64 111111111111111111111111111111110 app\nFILE 0 a.c\nINLINE_ORIGIN 0 inner\n"
    "FUNC 10 10 0 draw\nINLINE 0 7 0 0 10 4\n10 10 1 0\nFUNC 20 10 0 abort\nFUNC 30 10 0 main\n",
    "MODULE Linux x86_64 222222222222222222222222222222220 app\n"
    "FUNC 10 10 0 __restore_rt\nFUNC 20 10 0 parse\nFUNC 30 10 0 main\n"};

static bool add_mapping(const cm_converted *converted, void *store, cm_error *err) {
    return cm_store_add(store, converted->mapping, &(cm_store_entry){0}, &(cm_store_change){0},
                        err);
}

#define ONE_OF(...)                                                                                \
    ((const char *[]){__VA_ARGS__}[random_below(CM_COUNT(((const char *[]){__VA_ARGS__})))])

// Few choices make many events that differ in one thing only, which a key must not leave out.
static void add_event(cm_buf *out) {
    cm_buf_printf(out, "{\"project\":\"%s\",\"reason\":\"%s\",", ONE_OF("a", "short"),
                  ONE_OF("SIGSEGV", "stack overflow"));
    cm_buf_printf(out, "\"images\":[{\"base\":0,\"size\":80,\"name\":\"%s\",",
                  ONE_OF("app", "libc.so.6", "/usr/lib/app", "/system/lib/app"));
    cm_buf_printf(out, "\"id\":\"%s\"}],\"threads\":[",
                  ONE_OF("11111111111111111111111111111111", "22222222222222222222222222222222",
                         "33333333333333333333333333333333", ""));
    for (uint64_t threads = 1 + random_below(2); threads--;) {
        cm_buf_add(out, "{\"frames\":[");
        for (uint64_t frames = 1 + random_below(3); frames--;)
            cm_buf_printf(out, "%s%s",
                          ONE_OF("17", "17", "32", "49", "49", "99",
                                 "{\"address\":32,\"exact\":true}",
                                 "{\"address\":17,\"trust\":\"scan\"}",
                                 "{\"address\":17,\"function\":\"own\"}"),
                          frames ? "," : "");
        cm_buf_add(out, threads ? "]}," : "]}]}");
    }
}

static void add_result(size_t index, const cm_outcome *outcome, void *out) {
    (void)index;
    assert_null(outcome->refusal);
    cm_buf_add_str(out, outcome->result);
}

static void run_all(const cm_settings *settings, const cm_str *events, cm_buf *out) {
    CM_AUTO(cm_engine) engine = cm_engine_create(settings);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(engine);
    for (size_t at = 0, count; at < EVENTS; at += count) {
        count = settings->without_memory_caches ? 1 : 1 + random_below(LARGEST_BATCH);
        cm_pipeline_run(pipeline, events + at, CM_MIN(count, EVENTS - at), add_result, out);
    }
}

static uint64_t hits_of(const char *level) {
    return *cm_metrics_counter(
        "", "crashmill_cache_lookups_total{level=\"%s\",tier=\"memory\",result=\"hit\"}", level);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

TEST(no_cache_of_any_size_changes_a_result) {
    char folder[] = "/tmp/crashmill-cache-test-XXXXXX";
    cm_error err;
    CM_AUTO(cm_store) store = cm_store_create(mkdtemp(folder), &err);
    for (size_t i = 0; i < CM_COUNT(symbol_files); i++)
        assert_true(cm_convert(&(cm_debug_file){.bytes = cm_str_of(symbol_files[i]), .path = "app"},
                               add_mapping, store, &err));
    CM_AUTO(cm_rules) rules = cm_rules_create(NULL, 0, &err);
    assert_true(cm_rules_add(rules, cm_str_of("[project short]\nnoise draw\n"), "rules", &err));

    CM_SCOPED(cm_arena) arena = {0};
    cm_str *events = CM_ARENA_NEW(&arena, cm_str, EVENTS);
    for (size_t i = 0; i < EVENTS; i++) {
        CM_SCOPED(cm_buf) event = {0};
        add_event(&event);
        events[i] = cm_arena_copy(&arena, cm_buf_str(&event));
    }
    cm_settings settings = {.store = store,
                            .rules = rules,
                            .memory_bytes = 16 << 20,
                            .max_result_bytes = CM_DEFAULT_MAX_RESULT_BYTES,
                            .without_memory_caches = true};
    CM_SCOPED(cm_buf) wanted = {0};
    run_all(&settings, events, &wanted);
    assert_true(cm_str_holds(cm_buf_str(&wanted), "\"signature\":[\"inner\",\"draw\",\"main\"]"));

    settings.without_memory_caches = false;
    for (; settings.memory_bytes >= 1 << 16; settings.memory_bytes /= 16) {
        CM_SCOPED(cm_buf) found = {0};
        run_all(&settings, events, &found);
        assert_true(cm_str_equal(cm_buf_str(&found), cm_buf_str(&wanted)));
    }

    // A thread that comes from the cache is cut at the same frame.
    CM_SCOPED(cm_buf) cut = {0};
    settings.memory_bytes = 16 << 20;
    settings.max_result_bytes = 650;
    run_all(&settings, events, &cut);
    assert_true(
        cm_str_holds(cm_buf_str(&cut), "\"crashed\":true,\"truncated\":true,\"frames\":[{"));
    settings.without_memory_caches = true;
    wanted.size = 0;
    run_all(&settings, events, &wanted);
    assert_true(cm_str_equal(cm_buf_str(&cut), cm_buf_str(&wanted)));
    assert_true(hits_of("thread") > EVENTS / 10 && hits_of("frame") > EVENTS / 10);
    nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_cache_of_any_size_changes_a_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
