// The pipeline alone: its throughput, and how that scales. A latency is that of one batch.
#include "base/log.h"
#include "timing.h"

bool bench_in_process(bench_run *run, cm_error *err) {
    CM_SCOPED(bench_events) events = {0};
    bench_plan plan = bench_usual_plan(run, run->threads);
    plan.notes_details = true;
    run->figures.heading = "In process";
    bool ok = bench_events_init(&events, run, run->shape, err);
    for (size_t i = 0; ok && i < run->repeats; i++)
        ok = bench_time(run, &events, run->settings, NULL, plan, &(bench_cost){0}, err);
    return ok;
}

enum { MORE = 10 };

static bool compare_threads(bench_run *run, const bench_events *events, cm_settings settings,
                            bench_cost *one, cm_error *err) {
    static const char chart[] = "Threads in one process, events a second";
    bench_cost two;
    if (!bench_time(run, events, settings, NULL, bench_usual_plan(run, 1), one, err) ||
        !bench_time(run, events, settings, NULL, bench_usual_plan(run, 2), &two, err))
        return false;
    bench_figures *figures = &run->figures;
    bench_note(
        figures,
        (bench_meaning){"one_thread_per_second", "one thread, events a second", .chart = chart},
        1e6 / one->us);
    bench_note(
        figures,
        (bench_meaning){"two_threads_per_second", "two threads, events a second", .chart = chart},
        1e6 / two.us);
    bench_note(figures, (bench_meaning){"two_threads_ratio", "  as a ratio", .decimals = 2},
               one->us / two.us);
    return true;
}

static bool compare_sizes(bench_run *run, const bench_events *large, cm_settings settings,
                          bench_cost usual, cm_error *err) {
    static const char chart[] = "Ten times the builds and stacks, CPU for an event in microseconds";
    bench_cost tenfold;
    if (!bench_time(run, large, settings, NULL, bench_usual_plan(run, 1), &tenfold, err))
        return false;
    bench_figures *figures = &run->figures;
    bench_note(figures,
               (bench_meaning){"usual_load_cpu_us", "the usual load, CPU us", .chart = chart},
               usual.cpu_us);
    bench_note(figures,
               (bench_meaning){"tenfold_cpu_us", "ten times the builds and stacks", .chart = chart},
               tenfold.cpu_us);
    bench_note(figures, (bench_meaning){"tenfold_ratio", "  as a ratio", .decimals = 2},
               tenfold.cpu_us / usual.cpu_us);
    return true;
}

bool bench_scaling(bench_run *run, cm_error *err) {
    CM_SCOPED(bench_events) usual = {0};
    CM_SCOPED(bench_events) large = {0};
    bench_shape larger = run->shape;
    if ((larger.scale *= MORE) > BENCH_MOST_SCALE)
        return cm_fail(err, CM_USAGE, "--suite scaling sets --scale itself");
    cm_settings settings = run->settings;
    settings.redis = NULL;
    run->figures.heading = "Scaling, in process";
    bool ok = bench_events_init(&usual, run, run->shape, err) &&
              bench_events_init(&large, run, larger, err);
    for (size_t i = 0; ok && i < run->repeats; i++) {
        cm_log(CM_LOG_INFO, "timing more threads, and a larger load");
        bench_cost one;
        ok = compare_threads(run, &usual, settings, &one, err) &&
             compare_sizes(run, &large, settings, one, err);
    }
    return ok;
}
