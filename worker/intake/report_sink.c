#include "intake/report_sink.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "cli/settings.h"
#include "intake/raw_producer.h"
#include "intake/spool.h"
#include "intake/spool_folders.h"
#include "process/stop.h"

const cm_flag cm_flag_optional_brokers = {
    "brokers", "HOST:PORT", .help = "Kafka's bootstrap servers; without them no report is taken"};
const cm_flag cm_flag_spool = {
    "spool", "DIR",
    .help = "where reports wait while Kafka is down (~/.local/state/crashmill/spool)"};
const cm_flag cm_flag_spool_size = {"spool-size", "MIB", .help = "the most that they take (1024)"};

enum { TICK_MS = 50, DRAIN_EVERY_MS = 500, CHECK_EVERY_MS = 500, LONGEST_PAUSE_MS = 16000 };

#define NO_BROKERS "this server takes no reports: it has no --brokers"

struct cm_report_sink {
    cm_raw_producer *producer; // NULL without brokers, and then there is no spool.
    CM_VEC(cm_spool *) spools; // All are drained, and the first is written.
    cm_spool *legacy;          // One of them, which is removed once it is empty. May be NULL.
    pthread_t drainer;
    cm_counter *sent, *spooled, *turned_away, *drained;
};

static bool send_spooled(const cm_raw_report *raw_reports, size_t count, bool *delivered,
                         void *context) {
    cm_report_sink *self = context;
    cm_raw_producer_deliver(self->producer, raw_reports, count, delivered);
    for (size_t i = 0; i < count; i++)
        *self->drained += delivered[i];
    return cm_raw_producer_is_connected(self->producer) && !cm_stop_is_requested(cm_process_stop());
}

static bool drain(cm_report_sink *self) {
    bool ok = true;
    for (size_t i = 0; i < self->spools.count; i++)
        ok &= cm_spool_drain(self->spools.items[i], send_spooled, self);
    if (self->legacy && !cm_spool_measure(self->legacy).reports)
        cm_spool_remove_if_empty(self->legacy);
    return ok;
}

// A server that is not ready gets no reports, so it must find out by itself whether its disk works.
static void check_spool(cm_report_sink *self) {
    cm_spool *own = self->spools.items[0];
    bool was_broken = cm_spool_measure(own).is_broken;
    cm_error err;
    if (!cm_spool_check(own, &err) && !was_broken)
        cm_log(CM_LOG_WARNING, "%s", err.text);
}

static void *drain_until_stopped(void *context) {
    cm_report_sink *self = context;
    int64_t drain_at_ms = 0, check_at_ms = 0, pause_ms = DRAIN_EVERY_MS;
    for (; !cm_stop_is_requested(cm_process_stop()); cm_clock_sleep_ms(TICK_MS)) {
        bool is_connected = cm_raw_producer_is_connected(self->producer);
        if (is_connected && cm_clock_ms() >= drain_at_ms) {
            // Reports stay behind while the store fails.
            pause_ms = drain(self) ? DRAIN_EVERY_MS : CM_MIN(2 * pause_ms, LONGEST_PAUSE_MS);
            drain_at_ms = cm_clock_ms() + pause_ms;
        } else if (!cm_raw_producer_takes_reports(self->producer) && cm_clock_ms() >= check_at_ms) {
            check_spool(self);
            check_at_ms = cm_clock_ms() + CHECK_EVERY_MS;
            drain_at_ms = 0;
        }
    }
    return NULL;
}

static cm_spool *add_spool(cm_report_sink *self, const char *folder, uint64_t most_bytes) {
    cm_spool *added = cm_spool_create(folder, most_bytes);
    cm_spool_make_private(added);
    CM_VEC_PUSH(&self->spools, added);
    return added;
}

static bool open_spools(cm_report_sink *self, const cm_spool_config *config, uint64_t most_bytes,
                        cm_error *err) {
    CM_SCOPED(cm_spool_folders) folders = {0};
    if (!cm_spool_folders_init(&folders, config, err))
        return false;
    const char *own = folders.current.items[0];
    if (!cm_spool_check(add_spool(self, own, most_bytes), err))
        return cm_fail_in(err, "choose another folder than %s with --spool", own);
    for (size_t i = 1; i < folders.current.count; i++)
        add_spool(self, folders.current.items[i], 0);
    if (folders.legacy)
        self->legacy = add_spool(self, folders.legacy, 0);
    cm_log(CM_LOG_INFO, "the spool is %s", own);
    return true;
}

static cm_spool_usage measure_all(const cm_report_sink *self) {
    cm_spool_usage sum = {0};
    for (size_t i = 0; i < self->spools.count; i++) {
        cm_spool_usage usage = cm_spool_measure(self->spools.items[i]);
        sum.reports += usage.reports;
        sum.bytes += usage.bytes;
    }
    return sum;
}

static bool open_routes(cm_report_sink *self, const cm_arguments *args, cm_store *store,
                        cm_error *err) {
    cm_topics topics = {0};
    uint64_t mib = 1024;
    if (!cm_topics_from_flags(args, &topics, err) ||
        !cm_flag_number(args, &cm_flag_spool_size, 0, 1 << 30, &mib, err))
        return false;
    const cm_spool_config config = {.chosen = cm_flag_text(args, &cm_flag_spool, NULL),
                                    .store = cm_flag_text(args, &cm_flag_store, ""),
                                    .brokers = cm_flag_text(args, &cm_flag_optional_brokers, ""),
                                    .topic = topics.names[CM_TOPIC_RAW]};
    if (!open_spools(self, &config, mib << 20, err))
        return false;
    if (!(self->producer = cm_raw_producer_create(args, &topics, store, err)))
        return false;
    self->drainer = cm_thread_start(drain_until_stopped, self);
    return true;
}

static cm_counter *counter_for(const char *outcome) {
    return cm_metrics_counter("Reports that were read, by where they went.",
                              "crashmill_intake_reports_total{outcome=\"%s\"}", outcome);
}

cm_report_sink *cm_report_sink_create(const cm_arguments *args, cm_store *store, cm_error *err) {
    cm_report_sink *self = cm_alloc(1, sizeof *self);
    *self = (cm_report_sink){
        .sent = counter_for("sent"),
        .spooled = counter_for("spooled"),
        .turned_away = counter_for("turned_away"),
        .drained = cm_metrics_counter("Reports that went from the spool to Kafka.",
                                      "crashmill_spool_drained_total"),
    };
    if (!cm_flag_is_set(args, &cm_flag_optional_brokers) || open_routes(self, args, store, err))
        return self;
    cm_report_sink_destroy(self);
    return NULL;
}

void cm_report_sink_destroy(cm_report_sink *sink) {
    if (!sink)
        return;
    if (sink->producer) {
        cm_stop_request(cm_process_stop());
        pthread_join(sink->drainer, NULL);
        uint64_t left = measure_all(sink).reports;
        if (left)
            cm_log(CM_LOG_WARNING, "the spool holds %" PRIu64 " report%s for the next start", left,
                   left == 1 ? "" : "s");
    }
    cm_raw_producer_destroy(sink->producer);
    for (size_t i = 0; i < sink->spools.count; i++)
        cm_spool_destroy(sink->spools.items[i]);
    free((void *)sink->spools.items);
    free(sink);
}

bool cm_report_sink_keep_all(cm_report_sink *sink, const cm_raw_report *raw_reports, size_t count,
                             bool *is_safe, cm_error *err) {
    if (!sink->producer) {
        memset(is_safe, 0, count * sizeof *is_safe);
        *sink->turned_away += count;
        return cm_fail(err, CM_UNAVAILABLE, NO_BROKERS);
    }
    cm_raw_producer_deliver(sink->producer, raw_reports, count, is_safe);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        cm_counter *outcome = sink->sent;
        if (!is_safe[i]) {
            is_safe[i] = cm_spool_put(sink->spools.items[0], &raw_reports[i], err);
            outcome = is_safe[i] ? sink->spooled : sink->turned_away;
        }
        *outcome += 1;
        ok &= is_safe[i];
    }
    if (!ok)
        err->code = CM_UNAVAILABLE;
    return ok || cm_fail_in(err, "the report cannot be sent on now, nor kept");
}

const char *cm_report_sink_fault(cm_report_sink *sink) {
    if (!sink->producer)
        return NO_BROKERS;
    if (cm_raw_producer_takes_reports(sink->producer))
        return NULL;
    cm_spool_usage usage = cm_spool_measure(sink->spools.items[0]);
    if (usage.is_broken)
        return "Kafka takes no reports, and the spool cannot be written";
    return usage.is_full ? "Kafka takes no reports, and the spool is full" : NULL;
}

void cm_report_sink_update_gauges(cm_report_sink *sink) {
    if (!sink->producer)
        return;
    cm_spool_usage usage = measure_all(sink);
    *cm_metrics_gauge("Reports that wait on disk.", "crashmill_spool_reports") = usage.reports;
    *cm_metrics_gauge("The room that they take.", "crashmill_spool_bytes") = usage.bytes;
    *cm_metrics_gauge("1 while reports go straight to Kafka.", "crashmill_intake_connected") =
        cm_raw_producer_is_connected(sink->producer);
}
