#include "figures.h"

void bench_figures_deinit(bench_figures *figures) {
    for (size_t i = 0; i < figures->all.count; i++)
        free(figures->all.items[i].samples.items);
    free(figures->all.items);
    cm_arena_deinit(&figures->arena);
}

static int compare_doubles(const void *left, const void *right) {
    return CM_COMPARE(*(const double *)left, *(const double *)right);
}

void bench_note(bench_figures *figures, bench_meaning meaning, double value) {
    size_t at = 0;
    while (at < figures->all.count && strcmp(figures->all.items[at].meaning.key, meaning.key) != 0)
        at++;
    if (at == figures->all.count) {
        meaning.key = cm_arena_copy(&figures->arena, cm_str_of(meaning.key)).data;
        meaning.label = cm_arena_copy(&figures->arena, cm_str_of(meaning.label)).data;
        CM_VEC_PUSH(&figures->all, (bench_figure){.meaning = meaning, .heading = figures->heading});
    }
    CM_VEC_PUSH(&figures->all.items[at].samples, value);
    CM_VEC_SORT(&figures->all.items[at].samples, compare_doubles);
}

double bench_median(const bench_figure *figure) {
    const bench_samples *samples = &figure->samples;
    return (samples->items[samples->count / 2] + samples->items[(samples->count - 1) / 2]) / 2;
}

double bench_metric(cm_str metrics, const char *prefix) {
    double sum = 0;
    uint64_t value;
    for (cm_str line; cm_str_next_line(&metrics, &line);)
        if (cm_str_starts(cm_str_next_word(&line), prefix) && cm_str_to_decimal(line, &value))
            sum += (double)value;
    return sum;
}

static double lookups(cm_str before, cm_str after, const char *level, const char *tier,
                      const char *result) {
    CM_SCOPED(cm_buf) name = {0};
    cm_buf_printf(&name, "crashmill_cache_lookups_total{level=\"%s\",tier=\"%s\",result=\"%s",
                  level, tier, result);
    return bench_metric(after, cm_buf_cstr(&name)) - bench_metric(before, name.data);
}

void bench_note_hits(bench_figures *figures, cm_str before, cm_str after) {
    static const struct {
        const char *level;
        bench_meaning all, from_redis;
    } levels[] = {
        {"thread",
         {"thread_hit_percent", "thread cache hits, %", .decimals = 1},
         {"thread_redis_hit_percent", "  from Redis, %", .decimals = 1}},
        {"frame",
         {"frame_hit_percent", "frame cache hits, %", .decimals = 1},
         {"frame_redis_hit_percent", "  from Redis, %", .decimals = 1}},
    };
    for (size_t i = 0; i < CM_COUNT(levels); i++) {
        double asked = CM_MAX(lookups(before, after, levels[i].level, "memory", ""), 1);
        double memory = lookups(before, after, levels[i].level, "memory", "hit");
        double redis = lookups(before, after, levels[i].level, "redis", "hit");
        bench_note(figures, levels[i].all, 100 * (memory + redis) / asked);
        bench_note(figures, levels[i].from_redis, 100 * redis / asked);
    }
}

static double percentile(const bench_samples *sorted, size_t percent) {
    return sorted->count ? sorted->items[(sorted->count * percent + 99) / 100 - 1] : 0;
}

void bench_note_latencies(bench_figures *figures, bench_samples *milliseconds) {
    static const char chart[] = "Latency, ms";
    CM_VEC_SORT(milliseconds, compare_doubles);
    bench_note(figures, (bench_meaning){"p50_ms", "p50 latency, ms", 1, .chart = chart},
               percentile(milliseconds, 50));
    bench_note(figures, (bench_meaning){"p99_ms", "p99 latency, ms", 1, .chart = chart},
               percentile(milliseconds, 99));
    bench_note(figures, (bench_meaning){"max_ms", "longest latency, ms", 1, .chart = chart},
               percentile(milliseconds, 100));
}

void bench_write_table(const bench_figures *figures, cm_buf *out) {
    for (size_t i = 0; i < figures->all.count; i++) {
        const bench_figure *each = &figures->all.items[i];
        const bench_meaning *meaning = &each->meaning;
        if (i == 0 || strcmp(each->heading, each[-1].heading) != 0)
            cm_buf_printf(out, "%s%s\n", i ? "\n" : "", each->heading);
        cm_buf_printf(out, "  %-44s %10.*f", meaning->label, meaning->decimals, bench_median(each));
        if (each->samples.items[0] < CM_VEC_LAST(&each->samples))
            cm_buf_printf(out, "  (%.*f to %.*f)", meaning->decimals, each->samples.items[0],
                          meaning->decimals, CM_VEC_LAST(&each->samples));
        cm_buf_add_char(out, '\n');
    }
}

void bench_write_json(const bench_figures *figures, const char *mode, cm_buf *out) {
    CM_SCOPED(cm_buf) samples = {0};
    cm_buf_printf(out, "{\"mode\":\"%s\"", mode);
    for (size_t i = 0; i < figures->all.count; i++) {
        const bench_figure *each = &figures->all.items[i];
        const bench_meaning *meaning = &each->meaning;
        cm_buf_printf(out, ",\"%s\":%.*f", meaning->key, meaning->decimals, bench_median(each));
        cm_buf_printf(&samples, "%s\"%s\":", i ? "," : "", meaning->key);
        for (size_t at = 0; at < each->samples.count; at++)
            cm_buf_printf(&samples, "%c%.*f", at ? ',' : '[', meaning->decimals,
                          each->samples.items[at]);
        cm_buf_add_char(&samples, ']');
    }
    cm_buf_printf(out, ",\"samples\":{%s}}\n", cm_buf_cstr(&samples));
}
