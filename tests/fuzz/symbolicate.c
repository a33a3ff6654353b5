// A file's way through the splitter and the pipeline, and what must hold of its results.
#include <stdio.h>

#include "profile/flame/stacks.h"
#include "render/text.h"
#include "report/split.h"
#include "result/reader.h"
#include "result/writer.h"
#include "signature/replay.h"
#include "targets.h"

enum { PLAIN, CACHED, AS_TEXT, WAY_COUNT };

static struct {
    cm_engine *engines[WAY_COUNT];
    cm_pipeline *pipelines[WAY_COUNT];
    cm_json *json;
} kept;

void fuzz_require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "ERROR: this does not hold: %s\n", what);
    abort();
}

cm_settings fuzz_settings(void) {
    static cm_settings settings = {.memory_bytes = 64 << 20, .max_result_bytes = 20000};
    if (settings.store)
        return settings;
    cm_error err = {0};
    const char *store = getenv("FUZZ_STORE");
    settings.store = cm_store_create(store ? store : "no-such-store", &err);
    settings.rules = cm_rules_create(NULL, 0, &err);
    fuzz_require(settings.store && settings.rules, err.text);
    return settings;
}

static void start(void) {
    cm_settings settings = fuzz_settings();
    for (int way = 0; way < WAY_COUNT; way++) {
        settings.without_memory_caches = way != CACHED;
        settings.as_text = way == AS_TEXT;
        kept.engines[way] = cm_engine_create(&settings);
        kept.pipelines[way] = cm_pipeline_create(kept.engines[way]);
    }
    kept.json = cm_json_create();
}

static void keep_result(size_t index, const cm_outcome *outcome, void *out) {
    (void)index;
    fuzz_require(!outcome->refusal || (outcome->refusal->code && outcome->refusal->text[0]),
                 "a refusal has a cause");
    cm_buf_add_str(out, outcome->result);
    if (outcome->typed && !outcome->result.size)
        cm_render_text(outcome->typed, &(cm_text_style){false, 80}, out);
}

void fuzz_run_once(const cm_settings *settings, cm_str report) {
    CM_AUTO(cm_engine) engine = cm_engine_create(settings);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(engine);
    CM_SCOPED(cm_buf) result = {0};
    cm_pipeline_run(pipeline, &report, 1, keep_result, &result);
}

// As the commands do that take results.
static void read_result(cm_str result, cm_arena *arena) {
    CM_SCOPED(cm_stacks) stacks = {0};
    CM_SCOPED(cm_buf) out = {0};
    cm_error err;
    cm_result typed;
    cm_result_read(kept.json, result, CM_RESULT_HEAD, arena, &typed, &err);
    if (cm_result_read_checked(kept.json, result, arena, &typed, &err)) {
        cm_result_write_sample(&typed, &out);
        cm_replay_blame(*typed.crash, typed.verdict.failure, arena);
        out.size = 0;
    }
    if (!cm_stacks_probe(kept.json, result) ||
        !cm_stacks_add_result(&stacks, kept.json, result, &err))
        return;
    cm_stacks_write_folded(&stacks, &out);
    cm_stacks_write_svg(&stacks, cm_str_of("title"), &out);
    out.size = 0;
    cm_stacks_write_pprof(&stacks, &out);
}

static void symbolicate_one(cm_str report, cm_arena *arena) {
    CM_SCOPED(cm_buf) plain = {0};
    CM_SCOPED(cm_buf) other = {0};
    cm_pipeline_run(kept.pipelines[PLAIN], &report, 1, keep_result, &plain);
    read_result(plain.size ? cm_buf_str(&plain) : report, arena);
    if (!plain.size)
        return;
    cm_error err;
    fuzz_require(
        cm_json_read_fields(kept.json, cm_buf_str(&plain), arena, &(cm_json_field){0}, &err),
        "a result is JSON");
    // Every other input takes each of the other ways, which saves a third of the time.
    int way = plain.size % 2 ? CACHED : AS_TEXT;
    cm_pipeline_run(kept.pipelines[way], &report, 1, keep_result, &other);
    if (way == CACHED)
        fuzz_require(cm_str_equal(cm_buf_str(&plain), cm_buf_str(&other)),
                     "the caches change no result");
    else
        fuzz_require(!cm_str_holds(cm_buf_str(&other), "\x1b"), "a report cannot steer a terminal");
}

void fuzz_symbolicate(cm_str file) {
    if (!kept.json)
        start();
    CM_SCOPED(cm_arena) arena = {0};
    cm_splitter splitter;
    cm_error err;
    if (!cm_splitter_init(&splitter, file, &arena, &err))
        return;
    cm_str piece;
    bool is_whole = false;
    for (cm_split_step step; (step = cm_splitter_next(&splitter, &piece, &err)) != CM_SPLIT_END;) {
        if (step == CM_SPLIT_REPORT)
            symbolicate_one(piece, &arena);
        is_whole |= step == CM_SPLIT_REPORT && piece.size == file.size;
    }
    if (!is_whole) // A worker takes a message as it is.
        symbolicate_one(file, &arena);
}
