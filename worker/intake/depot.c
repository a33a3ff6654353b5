#include "intake/depot.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "cli/settings.h"
#include "cli/stop.h"
#include "intake/courier.h"
#include "intake/spool.h"

const cm_flag cm_flag_optional_brokers = {
    "brokers", "HOST:PORT", .help = "Kafka's bootstrap servers; without them no report is taken"};
const cm_flag cm_flag_spool = {"spool", "DIR",
                               .help = "where reports wait while Kafka is down (STORE/spool)"};
const cm_flag cm_flag_spool_size = {"spool-size", "MIB", .help = "the most that they take (1024)"};

enum { TICK_MS = 50, DRAIN_EVERY_MS = 500, LONGEST_PAUSE_MS = 16000 };

struct cm_depot {
    cm_courier *courier; // NULL without brokers, and so is the spool.
    cm_spool *spool;
    pthread_t drainer;
    cm_counter *sent, *spooled, *turned_away, *drained;
};

static bool send_spooled(const cm_parcel *parcels, size_t count, bool *delivered, void *context) {
    cm_depot *self = context;
    cm_courier_deliver(self->courier, parcels, count, delivered);
    for (size_t i = 0; i < count; i++)
        *self->drained += delivered[i];
    return cm_courier_is_connected(self->courier) && !cm_stop_is_requested();
}

static void *drain_until_stopped(void *context) {
    cm_depot *self = context;
    for (int64_t due_ms = 0, pause_ms = DRAIN_EVERY_MS; !cm_stop_is_requested();
         cm_clock_sleep_ms(TICK_MS)) {
        if (!cm_courier_is_connected(self->courier)) {
            due_ms = 0;
        } else if (cm_clock_ms() >= due_ms) { // Reports stay behind while the store fails.
            bool ok = cm_spool_drain(self->spool, send_spooled, self);
            pause_ms = ok ? DRAIN_EVERY_MS : CM_MIN(2 * pause_ms, LONGEST_PAUSE_MS);
            due_ms = cm_clock_ms() + pause_ms;
        }
    }
    return NULL;
}

// Each topic has a folder of its own, so that no report is drained to another's.
static const char *spool_folder(const cm_arguments *args, const char *topic, cm_buf *out) {
    const char *chosen = cm_flag_text(args, &cm_flag_spool, NULL);
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    cm_str store = cm_str_of(cm_flag_text(args, &cm_flag_store, ""));
    if (chosen)
        cm_buf_add(out, chosen);
    else if (cm_str_eat(&store, "file://") || !cm_str_holds(store, "://"))
        cm_buf_printf(out, "%s/spool", store.data);
    else if (state && *state)
        cm_buf_printf(out, "%s/crashmill/spool", state);
    else
        cm_buf_printf(out, "%s/.local/state/crashmill/spool", home ? home : "");
    cm_buf_printf(out, "/%s", topic);
    return cm_buf_cstr(out);
}

static bool open_routes(cm_depot *self, const cm_arguments *args, cm_store *store, cm_error *err) {
    CM_SCOPED(cm_buf) folder = {0};
    cm_topics topics = {0};
    uint64_t mib = 1024;
    if (!cm_topics_from_flags(args, &topics, err) ||
        !cm_flag_number(args, &cm_flag_spool_size, 0, 1 << 30, &mib, err))
        return false;
    self->spool =
        cm_spool_create(spool_folder(args, topics.names[CM_TOPIC_RAW], &folder), mib << 20, err);
    if (!self->spool)
        return cm_fail_in(err, "cannot write the spool; choose a folder with --spool");
    if (!(self->courier = cm_courier_create(args, &topics, store, err)))
        return false;
    self->drainer = cm_thread_start(drain_until_stopped, self);
    return true;
}

static cm_counter *counter_for(const char *outcome) {
    return cm_metrics_counter("Reports that were read, by where they went.",
                              "crashmill_intake_reports_total{outcome=\"%s\"}", outcome);
}

cm_depot *cm_depot_create(const cm_arguments *args, cm_store *store, cm_error *err) {
    cm_depot *self = cm_alloc(1, sizeof *self);
    *self = (cm_depot){
        .sent = counter_for("sent"),
        .spooled = counter_for("spooled"),
        .turned_away = counter_for("turned_away"),
        .drained = cm_metrics_counter("Reports that went from the spool to Kafka.",
                                      "crashmill_spool_drained_total"),
    };
    if (!cm_flag_is_set(args, &cm_flag_optional_brokers) || open_routes(self, args, store, err))
        return self;
    cm_depot_destroy(self);
    return NULL;
}

void cm_depot_destroy(cm_depot *depot) {
    if (!depot)
        return;
    if (depot->courier) {
        cm_stop_request();
        pthread_join(depot->drainer, NULL);
        uint64_t left = cm_spool_measure(depot->spool).reports;
        if (left)
            cm_log(CM_LOG_WARNING, "the spool holds %" PRIu64 " report%s for the next start", left,
                   left == 1 ? "" : "s");
    }
    cm_courier_destroy(depot->courier);
    cm_spool_destroy(depot->spool);
    free(depot);
}

bool cm_depot_keep_all(cm_depot *depot, const cm_parcel *parcels, size_t count, bool *is_safe,
                       cm_error *err) {
    if (!depot->courier) {
        memset(is_safe, 0, count * sizeof *is_safe);
        *depot->turned_away += count;
        return cm_fail(err, CM_UNAVAILABLE, "this server takes no reports: it has no --brokers");
    }
    cm_courier_deliver(depot->courier, parcels, count, is_safe);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        cm_counter *outcome = depot->sent;
        if (!is_safe[i]) {
            is_safe[i] = cm_spool_put(depot->spool, &parcels[i], err);
            outcome = is_safe[i] ? depot->spooled : depot->turned_away;
        }
        *outcome += 1;
        ok &= is_safe[i];
    }
    if (!ok)
        err->code = CM_UNAVAILABLE;
    return ok || cm_fail_in(err, "the report cannot be sent on now, nor kept");
}

bool cm_depot_has_room(cm_depot *depot) {
    return !depot->courier || cm_courier_is_connected(depot->courier) ||
           !cm_spool_measure(depot->spool).is_full;
}

void cm_depot_update_gauges(cm_depot *depot) {
    if (!depot->courier)
        return;
    cm_spool_usage usage = cm_spool_measure(depot->spool);
    *cm_metrics_gauge("Reports that wait on disk.", "crashmill_spool_reports") = usage.reports;
    *cm_metrics_gauge("The room that they take.", "crashmill_spool_bytes") = usage.bytes;
    *cm_metrics_gauge("1 while reports go straight to Kafka.", "crashmill_intake_connected") =
        cm_courier_is_connected(depot->courier);
}
