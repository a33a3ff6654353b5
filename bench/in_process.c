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

static bool compare_threads(bench_run *run, const bench_events *events, cm_settings settings,
                            cm_error *err) {
    static const char chart[] = "Threads in one process, events a second";
    bench_cost one, two;
    if (!bench_time(run, events, settings, NULL, bench_usual_plan(run, 1), &one, err) ||
        !bench_time(run, events, settings, NULL, bench_usual_plan(run, 2), &two, err))
        return false;
    bench_figures *figures = &run->figures;
    bench_note(
        figures,
        (bench_meaning){"one_thread_per_second", "one thread, events a second", .chart = chart},
        1e6 / one.us);
    bench_note(
        figures,
        (bench_meaning){"two_threads_per_second", "two threads, events a second", .chart = chart},
        1e6 / two.us);
    bench_note(figures, (bench_meaning){"two_threads_ratio", "  as a ratio", .decimals = 2},
               one.us / two.us);
    return true;
}

static void note_fleet(bench_run *run, uint64_t builds, bench_cost cost, bench_cost smallest) {
    static const char chart[] = "CPU for an event by the number of builds, microseconds";
    const double values[] = {cost.cpu_us, cost.cpu_us / smallest.cpu_us, cost.early_cpu_us,
                             cost.early_cpu_us / smallest.early_cpu_us};
    const char *keys[] = {"cpu_us", "ratio", "early_cpu_us", "early_ratio"};
    BENCH_TEXT label = cm_format("%zu builds, CPU us", (size_t)builds);
    const char *labels[] = {label, "  as a ratio to 20", "  in the warm-up, CPU us",
                            "  as a ratio to 20"};
    for (size_t i = 0; i < CM_COUNT(values); i++) {
        BENCH_TEXT key = cm_format("builds_%zu_%s", (size_t)builds, keys[i]);
        bench_note(
            &run->figures,
            (bench_meaning){key, labels[i], .decimals = i % 2 ? 2 : 0, .chart = i ? NULL : chart},
            values[i]);
    }
}

bool bench_scaling(bench_run *run, cm_error *err) {
    const uint64_t sizes[] = {1, 25, run->shape.releases};
    bench_events loads[CM_COUNT(sizes)] = {0};
    cm_settings settings = run->settings;
    settings.redis = NULL;
    run->figures.heading = "Scaling, in process";
    bool ok = true;
    for (size_t i = 0; ok && i < CM_COUNT(sizes); i++) {
        bench_shape shape = run->shape;
        shape.releases = sizes[i];
        ok = bench_events_init(&loads[i], run, shape, err);
    }
    for (size_t repeat = 0; ok && repeat < run->repeats; repeat++) {
        cm_log(CM_LOG_INFO, "timing more threads, and more builds");
        ok = compare_threads(run, &loads[0], settings, err);
        bench_cost costs[CM_COUNT(sizes)];
        for (size_t i = 0; ok && i < CM_COUNT(sizes); i++)
            if ((ok = bench_time(run, &loads[i], settings, NULL, bench_usual_plan(run, 1),
                                 &costs[i], err)))
                note_fleet(run, sizes[i] * BENCH_RELEASE_BUILDS, costs[i], costs[0]);
    }
    for (size_t i = 0; i < CM_COUNT(sizes); i++)
        bench_events_deinit(&loads[i]);
    return ok;
}
