#include <inttypes.h>

#include "base/log.h"
#include "cli/groups_flags.h"
#include "cli/inputs.h"
#include "cli/queue_flags.h"
#include "cli/signals.h"
#include "commands/commands.h"
#include "groups/alerts/webhook.h"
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
    cm_webhook *webhook;
    cm_mark_settings marks;
    uint64_t retention_days, without_crash;
    int64_t idle_ms;
    bool has_refused;
} session;

static void session_deinit(session *run) {
    cm_writer_destroy(run->writer);
    cm_db_destroy(run->db); // First, because the webhook may be waiting for its lock.
    cm_webhook_destroy(run->webhook);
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
           cm_marks_update(run->db, &run->marks, err);
}

static bool follow_queue(session *run, const cm_arguments *args, const cm_stop *stop,
                         cm_error *err) {
    CM_AUTO(cm_queue) queue = cm_queue_from_flags(args, NULL, err);
    const cm_ingester_config config = {queue,        run->db,
                                       run->writer,  &run->marks,
                                       run->idle_ms, cm_flag_is_set(args, &flag_from_start)};
    return queue && cm_ingester_run(&config, stop, err);
}

static bool read_flags(session *run, const cm_arguments *args, cm_error *err) {
    bool has_brokers = cm_flag_is_set(args, &flag_brokers);
    if (args->operands.count ? has_brokers && !getenv("CRASHMILL_BROKERS") : !has_brokers)
        return cm_fail(err, CM_USAGE, "give either --brokers or files of results ('-' is stdin)");
    run->idle_ms = -1;
    return cm_counting_from_flags(args, &run->marks, &run->retention_days, err) &&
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
    CM_SCOPED(session) run = {0};
    cm_error err;
    const char *path = cm_flag_text(args, &cm_flag_db, ""),
               *url = cm_flag_text(args, &cm_flag_webhook, NULL);
    if (!read_flags(&run, args, &err))
        return cm_exit_with(&err);
    const cm_stop *stop = args->operands.count ? NULL : cm_stop_on_signals(CM_STOP_CUTS_QUEUE);
    run.db = cm_db_create(path, CM_DB_CREATE, &err);
    if (run.db && url)
        run.webhook = cm_webhook_create(path, url, stop, &err);
    if (!run.db || (url && !run.webhook))
        return cm_exit_with(&err);
    run.writer = cm_writer_create(run.db, run.retention_days);
    bool ok = stop ? follow_queue(&run, args, stop, &err) : read_files(&run, &args->operands, &err);
    if (!ok)
        return cm_exit_with(&err);
    report(&run);
    if (!cm_webhook_finish(run.webhook, &err))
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
