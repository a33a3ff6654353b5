#include <inttypes.h>

#include "base/log.h"
#include "cli/groups_flags.h"
#include "cli/inputs.h"
#include "cli/queue_flags.h"
#include "cli/signals.h"
#include "commands/commands.h"
#include "groups/ingest/ingester.h"

static const cm_flag flag_brokers = {"brokers", "HOST:PORT",
                                     .help = "follow the output topics on this Kafka"};
static const cm_flag flag_idle = {"exit-when-idle", "SECONDS",
                                  .help = "end once the topics have had nothing new for this long"};
static const cm_flag flag_from_start = {"from-start",
                                        .help = "read the topics again from their start"};

typedef struct {
    cm_db *db;
    cm_writer *writer;
    cm_delivery *delivery;
    cm_counting_settings settings;
    cm_arena arena;
    uint64_t without_crash;
    int64_t idle_ms;
    bool has_refused;
} session;

static void session_deinit(session *run) {
    cm_writer_destroy(run->writer);
    cm_db_destroy(run->db); // First, because a delivery may be waiting for its lock.
    cm_delivery_destroy(run->delivery);
    cm_arena_deinit(&run->arena);
}

static bool take_batch(const cm_input_batch *batch, void *context) {
    session *run = context;
    cm_error err;
    bool ok = true;
    for (size_t i = 0; i < batch->count && cm_db_check(run->db, &err); i++) {
        if (cm_writer_add(run->writer, batch->reports[i], cm_db_now(), &err))
            continue;
        if (err.code == CM_NO_CRASH) {
            run->without_crash++;
        } else {
            cm_print_refusal(batch->source, batch->lines[i], &err, false);
            ok = false;
        }
    }
    if (cm_writer_is_due(run->writer))
        cm_writer_commit(run->writer, &err); // A fault sticks, and the last commit reports it.
    return ok;
}

static bool read_files(session *run, const cm_texts *paths, cm_error *err) {
    run->has_refused = !cm_read_inputs(paths, false, take_batch, run);
    return cm_writer_commit(run->writer, err) && cm_writer_expire(run->writer, err) &&
           cm_marks_update(run->db, &run->settings.marks, err);
}

static bool follow_queue(session *run, const cm_arguments *args, const cm_stop *stop,
                         cm_error *err) {
    CM_AUTO(cm_queue) queue = cm_queue_from_flags(args, NULL, err);
    const cm_ingester_config config = {queue,        run->db,
                                       run->writer,  &run->settings.marks,
                                       run->idle_ms, cm_flag_is_set(args, &flag_from_start)};
    return queue && cm_ingester_run(&config, stop, err);
}

static bool read_flags(session *run, const cm_arguments *args, cm_error *err) {
    bool has_brokers = cm_flag_is_set(args, &flag_brokers);
    if (args->operands.count ? has_brokers && !getenv("CRASHMILL_BROKERS") : !has_brokers)
        return cm_fail(err, CM_USAGE, "give either --brokers or files of results ('-' is stdin)");
    run->idle_ms = -1;
    return cm_counting_from_flags(args, &run->settings, &run->arena, err) &&
           cm_flag_milliseconds(args, &flag_idle, &run->idle_ms, err);
}

static void report(const session *run) {
    const cm_writer_totals *totals = cm_writer_totals_of(run->writer);
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_printf(&text, "%" PRIu64 " added, %" PRIu64 " replaced, %" PRIu64 " seen before",
                  totals->added, totals->replaced, totals->repeated);
    if (totals->too_old)
        cm_buf_printf(&text, ", %" PRIu64 " past retention", totals->too_old);
    if (totals->forgotten)
        cm_buf_printf(&text, ", %" PRIu64 " of forgotten people", totals->forgotten);
    if (run->without_crash)
        cm_buf_printf(&text, ", %" PRIu64 " skipped as refused reports", run->without_crash);
    cm_log(CM_LOG_INFO, "%s", cm_buf_cstr(&text));
}

static int ingest(const cm_arguments *args) {
    CM_SCOPED(session) run = {.settings.results_mib = CM_DEFAULT_RESULTS_MIB};
    cm_error err;
    const char *path = cm_flag_text(args, &cm_flag_db, "");
    if (!read_flags(&run, args, &err))
        return cm_exit_with(&err);
    const cm_stop *stop = args->operands.count ? NULL : cm_stop_on_signals(CM_STOP_CUTS_QUEUE);
    run.db = cm_db_create(path, CM_DB_CREATE, &err);
    run.delivery = run.db ? cm_delivery_create(path, &run.settings.delivery, stop, &err) : NULL;
    if (!run.delivery)
        return cm_exit_with(&err);
    run.writer = cm_writer_create(run.db, run.settings.retention_days);
    cm_writer_limit_results(run.writer, run.settings.results_mib << 20);
    bool ok = stop ? follow_queue(&run, args, stop, &err) : read_files(&run, &args->operands, &err);
    if (!ok)
        return cm_exit_with(&err);
    report(&run);
    if (!cm_delivery_finish(run.delivery, &err))
        return cm_exit_with(&err);
    return run.has_refused ? CM_EXIT_FAILED : CM_EXIT_DONE;
}

const cm_command cm_command_groups_ingest = {
    .name = "groups ingest",
    .operands = "[RESULTS...]",
    .operands_are_optional = true,
    .summary = "Count results into a database of groups.\n"
               "It reads files, or follows the output topics until it is stopped.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_brokers, &cm_flag_topic_prefix,
                                      &cm_flag_property, &flag_idle, &flag_from_start,
                                      CM_COUNTING_FLAGS, NULL},
    .run = ingest,
};
