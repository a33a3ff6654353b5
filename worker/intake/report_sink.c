#include "intake/report_sink.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "intake/spool.h"
#include "intake/spool_folders.h"

enum { TICK_MS = 50, DRAIN_EVERY_MS = 500, CHECK_EVERY_MS = 500, LONGEST_PAUSE_MS = 16000 };

#define NO_BROKERS "this server takes no reports: it has no --brokers"

struct cm_report_sink {
    cm_queue *queue;
    cm_submitter *submitter; // NULL without a queue, and then there is no spool.
    cm_stop *stop;
    CM_VEC(cm_spool *) spools; // All are drained, and the first is written. A local queue has none.
    cm_spool *legacy;          // One of them, which is removed once it is empty. May be NULL.
    pthread_t drainer;
    cm_counter *sent, *spooled, *turned_away, *drained;
};

static cm_submitter_state queue_state(const cm_report_sink *self) {
    return self->submitter->state(self->submitter);
}

// `err` gets the cause of a failure.
static void submit(cm_report_sink *self, const cm_raw_report *reports, size_t count, bool *is_safe,
                   cm_error *err) {
    cm_error *errors = cm_alloc(count, sizeof *errors);
    self->submitter->submit(self->submitter, reports, count, errors);
    for (size_t i = 0; i < count; i++) {
        is_safe[i] = errors[i].code == CM_OK;
        if (!is_safe[i])
            *err = errors[i];
        if (!is_safe[i] && self->spools.count && queue_state(self) != CM_SUBMITTER_AWAY)
            cm_log(CM_LOG_WARNING, "the report %.*s cannot be sent yet: %s",
                   CM_STR_ARG(reports[i].origin.id), errors[i].text);
    }
    free(errors);
}

static bool send_spooled(const cm_raw_report *reports, size_t count, bool *delivered,
                         void *context) {
    cm_report_sink *self = context;
    submit(self, reports, count, delivered, &(cm_error){0});
    for (size_t i = 0; i < count; i++)
        *self->drained += delivered[i];
    return queue_state(self) != CM_SUBMITTER_AWAY && !cm_stop_is_requested(self->stop);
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
    while (!cm_stop_wait(self->stop, TICK_MS)) {
        cm_submitter_state state = queue_state(self);
        if (state != CM_SUBMITTER_AWAY && cm_clock_ms() >= drain_at_ms) {
            // Reports stay behind while the store fails.
            pause_ms = drain(self) ? DRAIN_EVERY_MS : CM_MIN(2 * pause_ms, LONGEST_PAUSE_MS);
            drain_at_ms = cm_clock_ms() + pause_ms;
        } else if (state != CM_SUBMITTER_READY && cm_clock_ms() >= check_at_ms) {
            check_spool(self);
            check_at_ms = cm_clock_ms() + CHECK_EVERY_MS;
            drain_at_ms = state == CM_SUBMITTER_AWAY ? 0 : drain_at_ms;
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

static bool start(cm_report_sink *self, const cm_report_sink_config *config, cm_error *err) {
    const cm_spool_config spool = {config->spool, config->store_location, self->queue->location,
                                   self->queue->input_name};
    if (!config->is_local && !open_spools(self, &spool, config->spool_mib << 20, err))
        return false;
    self->submitter = self->queue->open_submitter(self->queue, false, err);
    if (self->submitter && self->spools.count)
        self->drainer = cm_thread_start(drain_until_stopped, self);
    return self->submitter != NULL;
}

static cm_counter *counter_for(const char *outcome) {
    return cm_metrics_counter("Reports that were read, by where they went.",
                              "crashmill_intake_reports_total{outcome=\"%s\"}", outcome);
}

cm_report_sink *cm_report_sink_create(const cm_report_sink_config *config, const cm_stop *stop,
                                      cm_error *err) {
    cm_report_sink *self = cm_alloc(1, sizeof *self);
    *self = (cm_report_sink){
        .queue = config->queue,
        .stop = cm_stop_create(stop),
        .sent = counter_for("sent"),
        .spooled = counter_for("spooled"),
        .turned_away = counter_for("turned_away"),
        .drained = cm_metrics_counter("Reports that went from the spool to Kafka.",
                                      "crashmill_spool_drained_total"),
    };
    if (!self->queue || start(self, config, err))
        return self;
    cm_report_sink_destroy(self);
    return NULL;
}

void cm_report_sink_destroy(cm_report_sink *sink) {
    if (!sink)
        return;
    if (sink->submitter && sink->spools.count) {
        cm_stop_request(sink->stop);
        pthread_join(sink->drainer, NULL);
        uint64_t left = measure_all(sink).reports;
        if (left)
            cm_log(CM_LOG_WARNING, "the spool holds %" PRIu64 " report%s for the next start", left,
                   left == 1 ? "" : "s");
    }
    if (sink->submitter)
        sink->submitter->close(sink->submitter);
    cm_queue_destroy(sink->queue);
    cm_stop_destroy(sink->stop);
    for (size_t i = 0; i < sink->spools.count; i++)
        cm_spool_destroy(sink->spools.items[i]);
    free((void *)sink->spools.items);
    free(sink);
}

bool cm_report_sink_keep_all(cm_report_sink *sink, const cm_raw_report *reports, size_t count,
                             bool *is_safe, cm_error *err) {
    if (!sink->submitter) {
        memset(is_safe, 0, count * sizeof *is_safe);
        *sink->turned_away += reports->topic == CM_TOPIC_RAW ? count : 0;
        return cm_fail(err, CM_UNAVAILABLE, NO_BROKERS);
    }
    submit(sink, reports, count, is_safe, err);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        cm_counter *outcome = sink->sent;
        if (!is_safe[i]) {
            is_safe[i] =
                sink->spools.count && cm_spool_put(sink->spools.items[0], &reports[i], err);
            outcome = is_safe[i] ? sink->spooled : sink->turned_away;
        }
        *outcome += reports[i].topic == CM_TOPIC_RAW;
        ok &= is_safe[i];
    }
    if (!ok)
        err->code = CM_UNAVAILABLE;
    return ok || cm_fail_in(err, "the report cannot be %s",
                            sink->spools.count ? "sent on now, nor kept" : "kept");
}

const char *cm_report_sink_fault(cm_report_sink *sink) {
    if (!sink->submitter)
        return NO_BROKERS;
    if (queue_state(sink) == CM_SUBMITTER_READY)
        return NULL;
    if (!sink->spools.count)
        return "the last report could not be kept; the log says why";
    cm_spool_usage usage = cm_spool_measure(sink->spools.items[0]);
    if (usage.is_broken)
        return "Kafka takes no reports, and the spool cannot be written";
    return usage.is_full ? "Kafka takes no reports, and the spool is full" : NULL;
}

void cm_report_sink_update_gauges(cm_report_sink *sink) {
    if (!sink->spools.count)
        return;
    cm_spool_usage usage = measure_all(sink);
    *cm_metrics_gauge("Reports that wait on disk.", "crashmill_spool_reports") = usage.reports;
    *cm_metrics_gauge("The room that they take.", "crashmill_spool_bytes") = usage.bytes;
    *cm_metrics_gauge("1 while reports go straight to Kafka.", "crashmill_intake_connected") =
        queue_state(sink) != CM_SUBMITTER_AWAY;
}
