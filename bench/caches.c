// What each cache level saves. Times are by the clock, so they include the waits for Redis and the
// store.
#include "base/log.h"
#include "distant_store.h"
#include "timing.h"

enum { NONE, MEMORY, FRAME, THREAD, ALL, CHOICES };
enum { FIRST_EVENTS = 500, JOINING_EVENTS = 10000 };

static const struct {
    const char *key, *label;
} choices[CHOICES] = {
    {"none", "no cache"},
    {"memory", "both levels, in memory only"},
    {"frame", "frames, in memory and Redis"},
    {"thread", "threads, in memory and Redis"},
    {"all", "both levels, in memory and Redis"},
};

enum { WARM, FRESH, REPLAY, SCENES };

static const struct {
    const char *key, *heading;
} scenes[SCENES] = {
    {"warm", "Caches: a warm worker with local mappings, microseconds for an event"},
    {"fresh", "Caches: a fresh worker on a remote store, new events, microseconds for each"},
    {"replay", "Caches: the same, on events that another worker has seen"},
};

static cm_settings settings_for(const bench_run *run, int choice) {
    cm_settings settings = run->settings;
    settings.redis = choice <= MEMORY ? NULL : settings.redis;
    settings.without_memory_caches = choice == NONE;
    settings.without_thread_cache = choice == FRAME;
    settings.without_frame_cache = choice == THREAD;
    return settings;
}

// The warm worker leaves the last events alone. What it put in Redis is there for the fresh ones,
// and so is what an untimed one put there, which used the remote store before them.
static bool time_choice(bench_run *run, const bench_events *events, int choice,
                        bench_cost costs[SCENES], cm_error *err) {
    cm_log(CM_LOG_INFO, "timing the caches: %s", choices[choice].key);
    BENCH_TEXT folder = bench_new_store(run, events->build_count, err);
    CM_AUTO(bench_distant_store)
    distant = folder ? bench_distant_store_create(folder, (int64_t)run->store_delay_ms, err) : NULL;
    size_t few = CM_MIN(FIRST_EVENTS, run->events / 2);
    const bench_plan plans[SCENES] = {
        [WARM] = {run->warm_up, run->events - few, run->warm_up, .threads = 1},
        [FRESH] = {events->count - few, few, .threads = 1},
        [REPLAY] = {events->count - few, few, .threads = 1},
    };
    bool ok = distant &&
              bench_time(run, events, settings_for(run, choice), bench_distant_store_url(distant),
                         (bench_plan){0, CM_MIN(few, 50), .threads = 1}, &(bench_cost){0}, err);
    for (int scene = 0; ok && scene < SCENES; scene++)
        ok = bench_time(run, events, settings_for(run, choice),
                        scene == WARM ? folder : bench_distant_store_url(distant), plans[scene],
                        &costs[scene], err);
    return ok;
}

static void note_scene(bench_figures *figures, int scene, bench_cost costs[CHOICES][SCENES]) {
    figures->heading = scenes[scene].heading;
    for (int choice = 0; choice < CHOICES; choice++) {
        BENCH_TEXT key = cm_format("%s_%s_us", scenes[scene].key, choices[choice].key);
        bench_note(figures, (bench_meaning){key, choices[choice].label, .chart = figures->heading},
                   costs[choice][scene].us);
    }
    BENCH_TEXT key = cm_format("%s_redis_ratio", scenes[scene].key);
    bench_note(figures, (bench_meaning){key, "  as a ratio to memory only", .decimals = 2},
               costs[ALL][scene].us / costs[MEMORY][scene].us);
}

// One worker stands for the warm fleet. Two fresh ones then take the same later events.
static bool time_joining(bench_run *run, const bench_events *events, cm_error *err) {
    cm_log(CM_LOG_INFO, "timing a worker that joins a fleet");
    BENCH_TEXT folder = bench_new_store(run, events->build_count, err);
    CM_AUTO(bench_distant_store)
    distant = folder ? bench_distant_store_create(folder, (int64_t)run->store_delay_ms, err) : NULL;
    if (!distant)
        return false;
    const char *url = bench_distant_store_url(distant);
    size_t count = CM_MIN(JOINING_EVENTS, run->events), first = events->count - count;
    const bench_plan warming = {0, first, .threads = 1}, joining = {first, count, .threads = 1};
    bench_cost with, without;
    if (!bench_time(run, events, run->settings, url, warming, &with, err) ||
        !bench_time(run, events, run->settings, url, joining, &with, err) ||
        !bench_time(run, events, settings_for(run, MEMORY), url, joining, &without, err))
        return false;
    bench_figures *figures = &run->figures;
    figures->heading = "Caches: a fresh worker that joins the fleet, microseconds for an event";
    bench_note(figures,
               (bench_meaning){"joining_memory_us", "without Redis", .chart = figures->heading},
               without.us);
    bench_note(figures,
               (bench_meaning){"joining_redis_us", "with Redis", .chart = figures->heading},
               with.us);
    bench_note(figures, (bench_meaning){"joining_speed_up", "  times as fast", .decimals = 2},
               without.us / with.us);
    return true;
}

bool bench_joining(bench_run *run, cm_error *err) {
    if (!run->settings.redis)
        return cm_fail(err, CM_USAGE, "--suite joining needs --redis");
    CM_SCOPED(bench_events) events = {0};
    bool ok = bench_events_init(&events, run, run->shape, err);
    for (size_t i = 0; ok && i < run->repeats; i++)
        ok = time_joining(run, &events, err);
    return ok;
}

bool bench_caches(bench_run *run, cm_error *err) {
    if (!run->settings.redis)
        return cm_fail(err, CM_USAGE, "--suite caches needs --redis");
    CM_SCOPED(bench_events) events = {0};
    bench_shape shape = run->shape;
    shape.releases = 1;
    if (!bench_events_init(&events, run, shape, err))
        return false;
    for (size_t i = 0; i < run->repeats; i++) {
        bench_cost costs[CHOICES][SCENES];
        for (int choice = 0; choice < CHOICES; choice++)
            if (!time_choice(run, &events, choice, costs[choice], err))
                return false;
        for (int scene = 0; scene < SCENES; scene++)
            note_scene(&run->figures, scene, costs);
    }
    return true;
}
