// Real workers: first flat out on a backlog, and then at a steady rate, for latency.
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "child.h"
#include "timing.h"
#include "traffic.h"

enum { POLL_MS = 50 };

typedef struct {
    bench_child process;
    int metrics_port;
} worker;

/** The workers of a new consumer group, which start with empty caches. */
typedef struct {
    CM_VEC(worker) workers;
    cm_buf metrics; // Those of all of them.
} fleet;

static bool start_fleet(fleet *self, bench_run *run, const char *prefix, size_t count,
                        bool has_redis, cm_error *err) {
    BENCH_TEXT store = bench_new_store(run, bench_build_count(&run->shape), err);
    BENCH_TEXT group = cm_format("%s-%" PRId64, prefix, cm_clock_wall_us());
    BENCH_TEXT threads = cm_format("%" PRIu64, run->threads);
    BENCH_TEXT memory = cm_format("%zu", run->settings.memory_bytes >> 20);
    // Other users could read these two on a command line.
    setenv("CRASHMILL_REDIS", has_redis ? cm_flag_text(run->args, &cm_flag_redis, "") : "", 1);
    setenv("CRASHMILL_STORE", store ? store : "", 1);
    while (store && self->workers.count < count) {
        worker added = {.metrics_port = bench_free_port()};
        BENCH_TEXT metrics = cm_format("127.0.0.1:%d", added.metrics_port);
        const char *const words[] = {"crashmill",
                                     "worker",
                                     "--topic-prefix",
                                     prefix,
                                     "--group",
                                     group,
                                     "--metrics",
                                     metrics,
                                     "--threads",
                                     threads,
                                     "--cache-memory",
                                     memory,
                                     "--user-key",
                                     run->settings.user_key.data,
                                     "--redis-ttl",
                                     "600",
                                     NULL};
        if (!bench_child_start(&added.process, run, words, err))
            return false;
        CM_VEC_PUSH(&self->workers, added);
    }
    return store != NULL;
}

// Returns `ok`, unless a worker ends badly.
static bool stop_fleet(fleet *self, bool ok, cm_error *err) {
    for (size_t i = 0; i < self->workers.count; i++)
        ok &= bench_child_finish(&self->workers.items[i].process, true, ok ? err : &(cm_error){0});
    free(self->workers.items);
    cm_buf_deinit(&self->metrics);
    *self = (fleet){0};
    return ok;
}

static bool read_metrics(fleet *self) {
    bool are_running = true;
    self->metrics.size = 0;
    for (size_t i = 0; i < self->workers.count; i++) {
        bench_read_metrics(self->workers.items[i].metrics_port, &self->metrics);
        are_running &= bench_child_is_running(&self->workers.items[i].process);
    }
    return are_running;
}

static double total_us(const fleet *self, double (*seconds_of)(const bench_child *)) {
    double seconds = 0;
    for (size_t i = 0; i < self->workers.count; i++)
        seconds += seconds_of(&self->workers.items[i].process);
    return seconds * 1e6;
}

// The clock runs from the last look that saw no work begun to the first that saw all delivered. The
// CPU is all that the workers have used since they started. The late CPU leaves out the first half.
static bool drain(fleet *self, size_t events, bench_cost *cost, cm_error *err) {
    int64_t start = cm_clock_ms(), last_progress = start;
    size_t early_events = 0;
    double early_cpu_us = 0;
    for (size_t done = 0; done < events;) {
        int64_t before = cm_clock_ms();
        cm_clock_sleep_ms(POLL_MS);
        bool are_running = read_metrics(self);
        cm_str metrics = cm_buf_str(&self->metrics);
        size_t now_done = (size_t)bench_metric(metrics, "crashmill_events_total");
        if (!now_done && bench_metric(metrics, "crashmill_cache_lookups_total") == 0)
            start = before;
        last_progress = now_done > done ? before : last_progress;
        done = now_done;
        if (done <= events / 2) {
            early_events = done;
            early_cpu_us = total_us(self, bench_child_cpu_seconds);
        }
        if (!are_running || before - last_progress > BENCH_PATIENCE_MS)
            return cm_fail(err, CM_UNAVAILABLE, "the worker stopped after %zu events", done);
    }
    double cpu_us = total_us(self, bench_child_cpu_seconds);
    double kafka_cpu_us = total_us(self, bench_child_kafka_cpu_seconds);
    *cost = (bench_cost){.us = (double)(cm_clock_ms() - start) * 1000 / (double)events,
                         .cpu_us = cpu_us / (double)events,
                         .late_cpu_us = (cpu_us - early_cpu_us) / (double)(events - early_events),
                         .kafka_cpu_us = kafka_cpu_us / (double)events};
    return true;
}

// Java compiles a new broker's code for a worker's traffic only once it has seen some, and takes a
// core to do so.
static bool warm_broker_up(bench_run *run, const char *prefix, cm_error *err) {
    cm_log(CM_LOG_INFO, "warming the broker up");
    fleet one = {0};
    bool ok = start_fleet(&one, run, prefix, 1, false, err) &&
              drain(&one, CM_MIN(run->warm_up, run->events), &(bench_cost){0}, err);
    return stop_fleet(&one, ok, err);
}

// With `results` it is the floor.
static bool time_copy(bench_run *run, const char *prefix, cm_str results, double *cpu_us,
                      cm_error *err) {
    cm_log(CM_LOG_INFO, "timing %s", results.size ? "the floor" : "a bare copy");
    BENCH_TEXT count = cm_format("%" PRIu64, run->events);
    BENCH_TEXT path = cm_format("%s/results", run->folder);
    const char *const words[] = {"crashmill-bench",
                                 "copy",
                                 "--topic-prefix",
                                 prefix,
                                 "--events",
                                 count,
                                 "--results",
                                 path,
                                 NULL};
    if (!cm_file_replace(path, results, err))
        return false;
    bench_child copy;
    if (!bench_child_start(&copy, run, words, err) || !bench_child_finish(&copy, false, err))
        return false;
    *cpu_us = copy.cpu_seconds * 1e6 / (double)run->events;
    return true;
}

// Leaves the workers running.
static bool time_fleet(fleet *self, bench_run *run, bench_traffic *traffic, size_t count,
                       bench_cost *cost, cm_error *err) {
    cm_log(CM_LOG_INFO, "timing %zu worker%s", count, count == 1 ? "" : "s");
    bench_traffic_skip_results(traffic);
    if (!start_fleet(self, run, bench_traffic_prefix(traffic), count, true, err) ||
        !drain(self, run->events, cost, err))
        return false;
    cost->result_bytes = bench_traffic_check_backlog(traffic);
    return true;
}

static const char cpu_chart[] = "CPU for an event, microseconds";

static void note_one(bench_run *run, const bench_traffic *traffic, const fleet *one,
                     bench_cost cost, double copy_us, double floor_us) {
    bench_figures *figures = &run->figures;
    bench_note_throughput(run, bench_traffic_event_bytes(traffic), cost);
    bench_note(figures,
               (bench_meaning){"kafka_cpu_us_per_event", .label = "  in librdkafka's threads, us"},
               cost.kafka_cpu_us);
    bench_note(figures,
               (bench_meaning){"copy_cpu_us_per_event", "  of a bare copy, us", .chart = cpu_chart},
               copy_us);
    bench_note(figures, (bench_meaning){"cpu_ratio", "  as a ratio", .decimals = 2},
               cost.cpu_us / copy_us);
    bench_note(figures,
               (bench_meaning){"floor_cpu_us_per_event", "  of only writing the results, us",
                               .chart = cpu_chart},
               floor_us);
    bench_note(figures, (bench_meaning){"floor_ratio", "  as a ratio", .decimals = 2},
               cost.cpu_us / floor_us);
    bench_note(
        figures,
        (bench_meaning){"late_floor_ratio", "  the same, past the first half", .decimals = 2},
        cost.late_cpu_us / floor_us);
    bench_note_hits(figures, (cm_str){0}, cm_buf_str(&one->metrics));
    bench_note(figures, (bench_meaning){"peak_memory_mb", .label = "worker's peak memory, MB"},
               (double)bench_child_peak_memory(&one->workers.items[0].process) / 1e6);
}

static void note_several(bench_run *run, bench_cost several, bench_cost one) {
    BENCH_TEXT label = cm_format("CPU per event with %" PRIu64 " workers, us", run->workers);
    bench_note(&run->figures,
               (bench_meaning){"workers_cpu_us_per_event", label, .chart = cpu_chart},
               several.cpu_us);
    bench_note(&run->figures,
               (bench_meaning){"workers_cpu_ratio", "  as a ratio to one", .decimals = 2},
               several.cpu_us / one.cpu_us);
    bench_note(
        &run->figures,
        (bench_meaning){"workers_late_cpu_ratio", "  the same, past the first half", .decimals = 2},
        several.late_cpu_us / one.late_cpu_us);
    bench_note(&run->figures,
               (bench_meaning){"workers_events_per_second", "their events a second",
                               .chart = "Events a second"},
               1e6 / several.us);
}

// Leaves the single worker running.
static bool time_backlog(fleet *self, bench_run *run, bench_traffic *traffic, cm_error *err) {
    bench_cost one, several = {0};
    double copy_us, floor_us;
    const char *prefix = bench_traffic_prefix(traffic);
    if (!stop_fleet(self, true, err) ||
        (run->workers > 1 &&
         !stop_fleet(self, time_fleet(self, run, traffic, run->workers, &several, err), err)) ||
        !time_copy(run, prefix, (cm_str){0}, &copy_us, err) ||
        !time_copy(run, prefix, bench_traffic_first_results(traffic), &floor_us, err) ||
        !time_fleet(self, run, traffic, 1, &one, err))
        return false;
    note_one(run, traffic, self, one, copy_us, floor_us);
    if (run->workers > 1)
        note_several(run, several, one);
    return true;
}

bool bench_through_kafka(bench_run *run, cm_error *err) {
    run->shape.later_releases = 1 + run->repeats; // For the backlog, and for each steady load.
    CM_AUTO(bench_traffic) traffic = bench_traffic_create(run, err);
    run->figures.heading = "One worker through Kafka";
    bool ok = traffic && (!run->warm_up || warm_broker_up(run, bench_traffic_prefix(traffic), err));
    fleet workers = {0};
    for (size_t i = 0; ok && i < run->repeats; i++)
        ok = time_backlog(&workers, run, traffic, err);
    for (size_t i = 0; ok && run->paced_events && i < run->repeats; i++)
        ok = bench_traffic_measure_latency(traffic, err);
    run->shape.later_releases = 0;
    return stop_fleet(&workers, ok, err);
}
