#include "bench.h"

double bench_metric(cm_str metrics, const char *prefix) {
    double sum = 0;
    uint64_t value;
    for (cm_str line; cm_str_next_line(&metrics, &line);)
        if (cm_str_starts(cm_str_next_word(&line), prefix) && cm_str_to_decimal(line, &value))
            sum += (double)value;
    return sum;
}

static double lookups(const bench_figures *figures, const char *level, const char *tier,
                      const char *result) {
    CM_SCOPED(cm_buf) name = {0};
    cm_buf_printf(&name, "crashmill_cache_lookups_total{level=\"%s\",tier=\"%s\",result=\"%s",
                  level, tier, result);
    return bench_metric(cm_buf_str(&figures->metrics), cm_buf_cstr(&name));
}

// Of all the look-ups at that level.
static double hit_percent(const bench_figures *figures, const char *level, const char *tier) {
    return 100 * lookups(figures, level, tier, "hit") /
           CM_MAX(lookups(figures, level, "memory", ""), 1);
}

static int compare_doubles(const void *left, const void *right) {
    return CM_COMPARE(*(const double *)left, *(const double *)right);
}

static double percentile(const bench_figures *figures, size_t percent) {
    size_t count = figures->latencies_ms.count;
    return count ? figures->latencies_ms.items[(count * percent + 99) / 100 - 1] : 0;
}

void bench_print(bench_run *run, bool through_kafka, bool as_json) {
    bench_figures *figures = &run->figures;
    CM_VEC_SORT(&figures->latencies_ms, compare_doubles);
    double events = (double)figures->events;
    const struct {
        const char *key, *label;
        double value;
        int decimals;
        bool needs_kafka;
    } rows[] = {
        {"events", "events", events, 0, false},
        {"event_bytes", "bytes in an event", (double)figures->event_bytes / events, 0, false},
        {"result_bytes", "bytes in a result", (double)figures->result_bytes / events, 0, false},
        {"events_per_second", "events a second", events / figures->seconds, 0, false},
        {"cpu_us_per_event", "CPU per event, us", figures->cpu_seconds * 1e6 / events, 0, false},
        {"copy_cpu_us_per_event", "  of a bare copy, us", figures->copy_cpu_seconds * 1e6 / events,
         0, true},
        {"cpu_ratio", "  as a ratio",
         figures->cpu_seconds / CM_MAX(figures->copy_cpu_seconds, 1e-9), 2, true},
        {"paced_rate", "steady rate, events a second", figures->paced_rate, 0, true},
        {"p50_ms", "p50 latency, ms", percentile(figures, 50), 1, false},
        {"p99_ms", "p99 latency, ms", percentile(figures, 99), 1, false},
        {"thread_hit_percent", "thread cache hits, %",
         hit_percent(figures, "thread", "memory") + hit_percent(figures, "thread", "redis"), 1,
         false},
        {"thread_redis_hit_percent", "  from Redis, %", hit_percent(figures, "thread", "redis"), 1,
         false},
        {"frame_hit_percent", "frame cache hits, %",
         hit_percent(figures, "frame", "memory") + hit_percent(figures, "frame", "redis"), 1,
         false},
        {"frame_redis_hit_percent", "  from Redis, %", hit_percent(figures, "frame", "redis"), 1,
         false},
        {"peak_memory_mb", "worker's peak memory, MB", (double)figures->peak_memory / 1e6, 0, true},
        {"wrong", "results missing or wrong", (double)figures->wrong, 0, false},
    };
    CM_SCOPED(cm_buf) out = {0};
    cm_buf_printf(&out, as_json ? "{\"mode\":\"%s\"" : "%s\n",
                  through_kafka ? "one worker through Kafka" : "one thread in process");
    for (size_t i = 0; i < CM_COUNT(rows); i++)
        if (through_kafka || !rows[i].needs_kafka)
            cm_buf_printf(&out, as_json ? ",\"%s\":%.*f" : "  %-30s %10.*f\n",
                          as_json ? rows[i].key : rows[i].label, rows[i].decimals, rows[i].value);
    cm_buf_add(&out, as_json ? "}\n" : "");
    cm_print(cm_buf_str(&out));
}
