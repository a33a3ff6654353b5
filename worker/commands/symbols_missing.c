#include "base/log.h"
#include "base/text.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "queue/kafka/pending.h"
#include "queue/kafka/topics.h"
#include "signature/signature.h"
#include "symbols/image_counts.h"

enum { CONNECT_MS = 10000 };

typedef struct {
    cm_pipeline *pipeline;
    const cm_rules *rules;
    cm_signer *signer;
    cm_image_counts counts;
} census;

static void count_images(size_t index, const cm_outcome *outcome, void *context) {
    (void)index;
    census *run = context;
    const cm_crash *crash = outcome->crash;
    const cm_verdict *verdict = outcome->verdict;
    bool lacks_symbols = verdict && (verdict->failure == CM_FAILURE_MISSING_SYMBOLS ||
                                     verdict->failure == CM_FAILURE_BAD_SYMBOLS ||
                                     verdict->failure == CM_FAILURE_SOURCE_UNAVAILABLE);
    if (!lacks_symbols && !(verdict && verdict->provisional))
        return;
    const cm_project_rules *rules = cm_rules_for_project(run->rules, crash->origin.project);
    const cm_thread *thread = &crash->threads[crash->crashed];
    const cm_image *blamed = cm_frame_image(crash, &thread->frames[verdict->failed_frame]);
    // The system's images hold a crash up only where it has nothing else.
    bool system_counts = blamed && cm_signer_is_system(run->signer, rules, blamed);
    cm_image_counts_next_crash(&run->counts);
    if (verdict->lacks_rules) { // What lies below it is only guessed.
        cm_image_counts_add(&run->counts, blamed);
        return;
    }
    for (size_t i = verdict->failed_frame; i < thread->frame_count; i++) {
        const cm_image *image = cm_frame_image(crash, &thread->frames[i]);
        if (image && image->symbols->state != CM_SYMBOLS_FOUND &&
            (system_counts || !cm_signer_is_system(run->signer, rules, image)))
            cm_image_counts_add(&run->counts, image);
    }
}

static bool count_batch(rd_kafka_message_t *const *messages, size_t count, void *context,
                        cm_error *err) {
    (void)err;
    cm_str reports[CM_READER_BATCH];
    for (size_t i = 0; i < count; i++)
        reports[i] = cm_kafka_value(messages[i]);
    cm_pipeline_run(((census *)context)->pipeline, reports, count, count_images, context);
    return true;
}

static int compare_images(const void *left, const void *right) {
    const cm_counted_image *a = left, *b = right;
    return a->crashes != b->crashes ? CM_COMPARE(b->crashes, a->crashes)
                                    : cm_str_compare(a->id, b->id);
}

static void print_images(cm_image_counts *counts, bool as_json) {
    CM_SCOPED(cm_buf) out = {0};
    CM_VEC_SORT(&counts->images, compare_images);
    if (!as_json && counts->images.count)
        cm_buf_printf(&out, "CRASHES  %-11s  %-40s  NAME\n", "SYMBOLS", "ID");
    else if (!as_json)
        cm_log(CM_LOG_INFO, "no crash is waiting for symbols");
    for (size_t i = 0; i < counts->images.count; i++) {
        const cm_counted_image *image = &counts->images.items[i];
        const char *state =
            image->state == CM_SYMBOLS_FOUND ? "no_unwind" : cm_symbols_state_name(image->state);
        if (as_json) {
            cm_buf_printf(&out, "{\"crashes\":%zu,\"symbols\":\"%s\",\"id\":\"", image->crashes,
                          state);
            cm_buf_add_lower(&out, image->id);
            cm_buf_add_char(&out, '"');
            cm_text_add_json_field(&out, "name", image->name);
        } else {
            cm_buf_printf(&out, "%7zu  %-11s  %-40s  ", image->crashes, state, image->id.data);
            cm_text_add_printable(&out, image->name);
        }
        cm_buf_add(&out, as_json ? "}\n" : "\n");
    }
    cm_print(cm_buf_str(&out));
}

static int list_missing(const cm_arguments *args) {
    CM_SCOPED(cm_setup) setup = {0};
    CM_AUTO(cm_pending) pending = NULL;
    cm_topics topics;
    cm_error err;
    if (!cm_topics_from_flags(args, &topics, &err) || !cm_setup_init(&setup, args, &err) ||
        !cm_topics_prepare(args, &topics, CM_TOPIC_BIT(CM_TOPIC_PENDING), CONNECT_MS, &err) ||
        !(pending = cm_pending_create(args, topics.names[CM_TOPIC_PENDING], &err)))
        return cm_exit_with(&err);
    setup.settings.crashed_thread_only = true;
    CM_AUTO(cm_engine) engine = cm_engine_create(&setup.settings);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(engine);
    CM_AUTO(cm_signer) signer = cm_signer_create();
    census run = {.pipeline = pipeline, .rules = setup.rules, .signer = signer};
    bool ok = cm_pending_sweep(pending, count_batch, &run, &err);
    if (ok)
        print_images(&run.counts, cm_flag_is_set(args, &cm_flag_json));
    cm_image_counts_deinit(&run.counts);
    return ok ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command cm_command_symbols_missing = {
    .name = "symbols missing",
    .summary = "List the absent images by the number of crashes that they hold up.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, CM_STORE_FLAGS, &cm_flag_rules, &cm_flag_json,
                                      NULL},
    .run = list_missing,
};
