#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/groups_flags.h"
#include "cli/inputs.h"
#include "cli/signals.h"
#include "commands/commands.h"
#include "groups/alerts/marks.h"
#include "groups/alerts/webhook.h"
#include "groups/ingest/read_ahead.h"
#include "groups/ingest/writer.h"

static const cm_flag flag_brokers = {"brokers", "HOST:PORT",
                                     .help = "follow the output topics on this Kafka"};
static const cm_flag flag_idle = {"exit-when-idle", "SECONDS",
                                  .help = "end once the topics have had nothing new for this long"};
static const cm_flag flag_from_start = {"from-start",
                                        .help = "read the topics again from their start"};
static const cm_flag flag_retention = {"retention", "DAYS",
                                       .help = "remove older crashes; 0 keeps them all (0)"};
static const cm_flag flag_webhook = {
    "webhook", "URL", .help = "POST an alert for each group that is new, spiking or back"};
static const cm_flag flag_page_url = {"page-url", "URL",
                                      .help = "where 'groups serve' is, for links in alerts"};
static const cm_flag flag_spike_least = {
    "spike-count", "N", .help = "a spike has at least this many crashes in an hour (10)"};
static const cm_flag flag_spike_factor = {"spike-factor", "N",
                                          .help = "and this many times the group's usual hour (5)"};

enum { CONNECT_MS = 30000, SETTLE_MS = 500, EXPIRE_EVERY_MS = CM_HOUR * 1000, YIELD_MS = 5 };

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

static void take_arrivals(session *run, cm_feed *feed, const cm_arrivals *lot) {
    for (size_t i = 0; i < lot->arrivals.count; i++) {
        const cm_arrival *each = &lot->arrivals.items[i];
        if (each->is_result)
            cm_writer_count(run->writer, &each->entry, cm_kafka_value(each->message),
                            each->seen_at);
        cm_feed_note_counted(feed, each->message);
    }
}

static bool commit(session *run, cm_feed *feed, cm_error *err) {
    cm_feed_save(feed);
    return cm_writer_commit(run->writer, err);
}

static bool follow_topics(session *run, const cm_arguments *args, cm_error *err) {
    cm_stop_on_signals(CM_STOP_CUTS_KAFKA);
    CM_AUTO(cm_feed)
    feed = cm_feed_create(args, run->db, cm_flag_is_set(args, &flag_from_start),
                          run->idle_ms < 0 ? 0 : CONNECT_MS, err);
    if (!feed)
        return cm_stop_is_requested(cm_process_stop());
    int64_t heard_at = cm_clock_ms(), settle_at = 0, expire_at = 0;
    CM_AUTO(cm_read_ahead) reader = cm_read_ahead_create(feed);
    for (bool is_over = false, was_at_end = false; !is_over;) {
        const cm_arrivals *lot = cm_read_ahead_next(reader);
        if (lot->fault.code) {
            *err = lot->fault;
            return false;
        }
        take_arrivals(run, feed, lot);
        int64_t now = cm_clock_ms();
        heard_at = lot->arrivals.count ? now : heard_at;
        is_over =
            cm_stop_is_requested(cm_process_stop()) ||
            (run->idle_ms >= 0 && lot->begun_at_ms - heard_at >= run->idle_ms && lot->is_drained);
        was_at_end |= lot->has_caught_up;
        bool has_caught_up = (is_over || now >= settle_at) && was_at_end;
        was_at_end &= !has_caught_up;
        if (!has_caught_up && !is_over && !cm_writer_is_due(run->writer))
            continue;
        // The results that were read meanwhile may have confirmed a later time.
        bool expires = now >= expire_at || (is_over && !cm_stop_is_requested(cm_process_stop()));
        if (!commit(run, feed, err) || (expires && !cm_writer_expire(run->writer, err)) ||
            (has_caught_up && !cm_marks_update(run->db, &run->marks, err)))
            return false;
        expire_at = expires ? now + EXPIRE_EVERY_MS : expire_at;
        cm_clock_sleep_ms(YIELD_MS); // To the other writers.
        settle_at = cm_clock_ms() + SETTLE_MS;
    }
    return true;
}

static bool is_web_address(const cm_arguments *args, const cm_flag *flag, cm_error *err) {
    cm_str rest = cm_str_of(cm_flag_text(args, flag, "http://")), scheme = cm_str_cut(&rest, "://");
    return cm_str_is_nocase(scheme, "http") || cm_str_is_nocase(scheme, "https") ||
           cm_fail(err, CM_USAGE, "--%s takes an http:// or https:// URL", flag->name);
}

static bool read_flags(session *run, const cm_arguments *args, cm_error *err) {
    bool has_brokers = cm_flag_is_set(args, &flag_brokers);
    if (args->operands.count ? has_brokers && !getenv("CRASHMILL_BROKERS") : !has_brokers)
        return cm_fail(err, CM_USAGE, "give either --brokers or files of results ('-' is stdin)");
    run->marks = (cm_mark_settings){10, 5, cm_flag_is_set(args, &flag_webhook),
                                    cm_flag_text(args, &flag_page_url, NULL)};
    run->idle_ms = -1;
    return cm_flag_number(args, &flag_retention, 0, 36500, &run->retention_days, err) &&
           cm_flag_number(args, &flag_spike_least, 1, 1000000000, &run->marks.spike_least, err) &&
           cm_flag_number(args, &flag_spike_factor, 2, 1000000, &run->marks.spike_factor, err) &&
           cm_flag_milliseconds(args, &flag_idle, &run->idle_ms, err) &&
           is_web_address(args, &flag_webhook, err) && is_web_address(args, &flag_page_url, err);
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
               *url = cm_flag_text(args, &flag_webhook, NULL);
    if (!read_flags(&run, args, &err) || !(run.db = cm_db_create(path, CM_DB_CREATE, &err)) ||
        (url && !(run.webhook = cm_webhook_create(path, url, cm_process_stop(), &err))))
        return cm_exit_with(&err);
    run.writer = cm_writer_create(run.db, run.retention_days);
    if (!(args->operands.count ? read_files(&run, &args->operands, &err)
                               : follow_topics(&run, args, &err)))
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
                                      &flag_retention, &flag_webhook, &flag_page_url,
                                      &flag_spike_least, &flag_spike_factor, NULL},
    .run = ingest,
};
