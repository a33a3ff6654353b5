#include <ftw.h>
#include <stdio.h>

#include "base/log.h"
#include "cli/queue_flags.h"
#include "events.h"
#include "process/cpus.h"

static const cm_flag flag_brokers = {
    "brokers", "HOST:PORT", .help = "run a worker on this Kafka; without it, run in process"};
static const cm_flag flag_suite = {
    "suite", "NAME", "throughput (the default), peers, caches, joining or scaling; may repeat",
    .repeats = true};
static const cm_flag flag_events = {
    "events", "N", .help = "events to time flat out (60000 through Kafka, else 20000)"};
static const cm_flag flag_warm_up = {"warm-up", "N",
                                     .help = "untimed events before them (as many)"};
static const cm_flag flag_repeats = {"repeats", "N",
                                     .help = "show the median and the range of so many runs (1)"};
static const cm_flag flag_rate = {
    "rate", "N", .help = "events a second while latency is measured; 0 skips that (1000)"};
static const cm_flag flag_seconds = {"seconds", "N", .help = "how long latency is measured (10)"};
static const cm_flag flag_threads = {
    "threads", "N", .help = "the worker's threads (the number of CPUs; in process, 1)"};
static const cm_flag flag_workers = {"workers", "N",
                                     .help = "also time so many workers in one group"};
static const cm_flag flag_reports = {
    "reports", "FILE", "go round your own reports, with --store; may repeat", .repeats = true};
static const cm_flag flag_thread_hits = {"thread-hits", "PERCENT",
                                         .help = "generated threads that are repeats (60)"};
static const cm_flag flag_frame_hits = {"frame-hits", "PERCENT",
                                        .help = "frames of new threads that are repeats (75)"};
static const cm_flag flag_scale = {
    "scale", "N", .help = "releases in use, each with 20 builds and 20,000 recurring stacks (100)"};
static const cm_flag flag_dumps = {"dumps", "PERCENT",
                                   .help = "generated events that are minidumps (5)"};
static const cm_flag flag_seed = {"seed", "N", .help = "the same seed gives the same load (1)"};
static const cm_flag flag_store_delay = {
    "store-delay", "MS", .help = "of each answer from the caches suite's remote store (20)"};
static const cm_flag flag_svg = {"svg", "FILE", .help = "also write the figures as bar charts"};
static const cm_flag flag_save = {"save", "DIR",
                                  .help = "only write the load there, as events.jsonl and store"};

enum { MOST_PACED_EVENTS = 100000 }; // They are all made beforehand, and held in memory.

typedef bool (*suite)(bench_run *run, cm_error *err);
typedef CM_VEC(suite) suite_list;

static bool choose_suites(const bench_run *run, suite_list *chosen, cm_error *err) {
    const struct {
        const char *name;
        suite measure;
    } suites[] = {{"throughput", run->brokers ? bench_through_kafka : bench_in_process},
                  {"peers", bench_peers},
                  {"caches", bench_caches},
                  {"joining", bench_joining},
                  {"scaling", bench_scaling}};
    for (size_t i = 0; i < run->args->given.count; i++) {
        const cm_given_flag *given = &run->args->given.items[i];
        if (given->flag != &flag_suite)
            continue;
        size_t at = 0;
        while (at < CM_COUNT(suites) && !cm_str_is_nocase(cm_str_of(given->value), suites[at].name))
            at++;
        if (at == CM_COUNT(suites))
            return cm_fail(err, CM_USAGE,
                           "--suite takes throughput, peers, caches, joining or scaling");
        if (at && run->users_store)
            return cm_fail(err, CM_USAGE, "--suite %s needs the generated load, not --reports",
                           suites[at].name);
        CM_VEC_PUSH(chosen, suites[at].measure);
    }
    if (!chosen->count)
        CM_VEC_PUSH(chosen, suites[0].measure);
    return true;
}

// A broker takes longer to warm up than the pipeline does, so the defaults depend on the suite.
static bool read_sizes(bench_run *run, bool through_kafka, cm_error *err) {
    run->events = through_kafka ? 60000 : 20000;
    run->threads = through_kafka ? cm_usable_cpus() : 1;
    if (!cm_flag_number(run->args, &flag_events, 100, 100000000, &run->events, err))
        return false;
    run->warm_up = run->events;
    return cm_flag_number(run->args, &flag_warm_up, 0, 100000000, &run->warm_up, err) &&
           cm_flag_number(run->args, &flag_threads, 1, 1024, &run->threads, err);
}

static bool read_flags(bench_run *run, cm_redis_address *redis, cm_error *err) {
    const cm_arguments *args = run->args;
    const char *redis_url = cm_flag_text(args, &cm_flag_redis, NULL);
    uint64_t seconds = 10, memory = CM_DEFAULT_MEMORY_MIB;
    run->shape =
        (bench_shape){.seed = 1, .thread_hits = 60, .frame_hits = 75, .releases = 100, .dumps = 5};
    run->rate = 1000;
    run->repeats = run->workers = 1;
    run->store_delay_ms = 20;
    if (!read_sizes(run, false, err) ||
        !cm_flag_number(args, &flag_rate, 0, MOST_PACED_EVENTS / 10, &run->rate, err) ||
        !cm_flag_number(args, &flag_seconds, 1, MOST_PACED_EVENTS / CM_MAX(run->rate, 1), &seconds,
                        err) ||
        !cm_flag_number(args, &flag_repeats, 1, 100, &run->repeats, err) ||
        !cm_flag_number(args, &flag_workers, 1, 12, &run->workers, err) ||
        !cm_flag_number(args, &flag_thread_hits, 0, 100, &run->shape.thread_hits, err) ||
        !cm_flag_number(args, &flag_frame_hits, 0, 100, &run->shape.frame_hits, err) ||
        !cm_flag_number(args, &flag_scale, 1, BENCH_MOST_RELEASES, &run->shape.releases, err) ||
        !cm_flag_number(args, &flag_dumps, 0, 100, &run->shape.dumps, err) ||
        !cm_flag_number(args, &flag_seed, 0, 1 << 20, &run->shape.seed, err) ||
        !cm_flag_number(args, &flag_store_delay, 0, 1000, &run->store_delay_ms, err) ||
        !cm_flag_number(args, &cm_flag_memory, 0, 1 << 20, &memory, err) ||
        (redis_url && !cm_redis_address_parse(redis_url, redis, err)))
        return false;
    run->paced_events = run->rate * seconds;
    run->brokers = cm_flag_text(args, &flag_brokers, NULL);
    run->settings = (cm_settings){.redis = redis_url ? redis : NULL,
                                  .redis_ttl_seconds = 600,
                                  .memory_bytes = memory << 20,
                                  .disk_bytes = (uint64_t)CM_DEFAULT_DISK_MIB << 20,
                                  .user_key = CM_LITERAL("bench"),
                                  .max_result_bytes = CM_DEFAULT_MAX_RESULT_BYTES};
    if (run->workers > 1 && !run->brokers)
        return cm_fail(err, CM_USAGE, "--workers needs --brokers");
    if (!cm_flag_is_set(args, &flag_reports))
        return true;
    run->users_store = cm_flag_text(args, &cm_flag_optional_store, NULL);
    return (run->users_store && !args->operands.count) ||
           cm_fail(err, CM_USAGE, "--reports needs --store, and takes no debug files");
}

static bool prepare_load(bench_run *run, cm_arena *arena, cm_error *err) {
    if (!run->users_store) {
        cm_log(CM_LOG_INFO, "converting the debug files");
        return bench_builds_init(&run->builds, &run->args->operands, err);
    }
    cm_texts paths = cm_flag_texts(run->args, &flag_reports);
    bool ok = bench_read_reports(run, &paths, arena, err);
    free((void *)paths.items);
    return ok;
}

static bool report(bench_run *run, cm_error *err) {
    run->figures.heading = "Checks";
    bench_note(&run->figures, (bench_meaning){"wrong", .label = "results missing or wrong"},
               (double)run->wrong);
    CM_SCOPED(cm_buf) out = {0};
    if (cm_flag_is_set(run->args, &cm_flag_json))
        bench_write_json(&run->figures,
                         run->brokers       ? "one worker through Kafka"
                         : run->threads > 1 ? "threads in process"
                                            : "one thread in process",
                         &out);
    else
        bench_write_table(&run->figures, &out);
    cm_print(cm_buf_str(&out));
    const char *svg = cm_flag_text(run->args, &flag_svg, NULL);
    out.size = 0;
    bench_write_svg(&run->figures, &out);
    return (!svg || cm_file_replace(svg, cm_buf_str(&out), err)) &&
           (!run->wrong ||
            cm_fail(err, CM_MALFORMED, "%zu results were missing or wrong", run->wrong));
}

static bool save_load(bench_run *run, const char *folder, cm_error *err) {
    if (run->users_store)
        return cm_fail(err, CM_USAGE, "--save is for the generated load");
    run->shape.dumps = 0; // They are not lines.
    BENCH_TEXT location = cm_format("%s/store", folder);
    CM_AUTO(cm_store) store = cm_store_create(location, err);
    if (!store || !read_sizes(run, false, err) ||
        !bench_builds_store(&run->builds, bench_build_count(&run->shape), store, err))
        return false;
    CM_AUTO(bench_load) load = bench_load_create(&run->builds, run->shape);
    CM_SCOPED(cm_buf) events = {0};
    for (size_t i = 0; i < run->events; i++) {
        bench_load_next(load, &events);
        cm_buf_add_char(&events, '\n');
    }
    BENCH_TEXT path = cm_format("%s/events.jsonl", folder);
    return cm_file_replace(path, cm_buf_str(&events), err);
}

static bool measure(bench_run *run, cm_error *err) {
    CM_SCOPED(cm_arena) reports = {0};
    CM_AUTO(cm_rules) rules = cm_rules_create(NULL, 0, err);
    run->settings.rules = rules;
    if (cm_flag_is_set(run->args, &flag_save))
        return prepare_load(run, &reports, err) &&
               save_load(run, cm_flag_text(run->args, &flag_save, ""), err);
    suite_list suites = {0};
    bool ok = choose_suites(run, &suites, err) && prepare_load(run, &reports, err);
    for (size_t i = 0; ok && i < suites.count; i++)
        ok = read_sizes(run, suites.items[i] == bench_through_kafka, err) &&
             suites.items[i](run, err);
    free((void *)suites.items);
    return ok && report(run, err);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int run_bench(const cm_arguments *args) {
    bench_run run = {.args = args};
    cm_redis_address redis;
    cm_error err;
    if (!read_flags(&run, &redis, &err))
        return cm_exit_with(&err);
    BENCH_TEXT folder =
        cm_format("%s/crashmill-bench-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    run.folder = mkdtemp(folder);
    bool ok = run.folder ? measure(&run, &err) : cm_fail_errno(&err, folder);
    if (run.folder)
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(run.reports.items);
    bench_builds_deinit(&run.builds);
    bench_figures_deinit(&run.figures);
    return ok ? CM_EXIT_DONE : cm_exit_with(&err);
}

int main(int argc, char **argv) {
    const cm_command command = {
        .name = "",
        .operands = "[DEBUG_FILE...]",
        .operands_are_optional = true,
        .summary = "Measure crashmill, and check its results. The load is your own reports, or is\n"
                   "generated over real ELF debug files. bench/run starts Kafka and Redis for it.",
        .flags = (const cm_flag *const[]){&flag_brokers,
                                          &cm_flag_redis,
                                          &flag_suite,
                                          &flag_events,
                                          &flag_warm_up,
                                          &flag_repeats,
                                          &flag_rate,
                                          &flag_seconds,
                                          &flag_threads,
                                          &flag_workers,
                                          &cm_flag_memory,
                                          &flag_reports,
                                          &cm_flag_optional_store,
                                          &flag_thread_hits,
                                          &flag_frame_hits,
                                          &flag_scale,
                                          &flag_dumps,
                                          &flag_seed,
                                          &flag_store_delay,
                                          &cm_flag_property,
                                          &cm_flag_json,
                                          &flag_svg,
                                          &flag_save,
                                          NULL},
        .run = run_bench,
    };
    cm_program_init("crashmill-bench");
    if (argc > 1 && strcmp(argv[1], bench_command_copy.name) == 0)
        return cm_command_main(&bench_command_copy, argc - 2, argv + 2);
    return cm_command_main(&command, argc - 1, argv + 1);
}
