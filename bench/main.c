#include <ftw.h>
#include <stdio.h>

#include "base/log.h"
#include "bench.h"
#include "cli/cpus.h"
#include "kafka/client.h"

static const cm_flag flag_brokers = {
    "brokers", "HOST:PORT", .help = "run a worker on this Kafka; without it, run in process"};
static const cm_flag flag_events = {"events", "N",
                                    .help = "events to work through flat out (60000)"};
static const cm_flag flag_rate = {"rate", "N",
                                  .help = "events a second while latency is measured (1000)"};
static const cm_flag flag_seconds = {"seconds", "N", .help = "how long latency is measured (10)"};
static const cm_flag flag_threads = {"threads", "N",
                                     .help = "the worker's threads (the number of CPUs)"};
static const cm_flag flag_seed = {"seed", "N", .help = "the same seed gives the same load (1)"};

enum { MOST_PACED_EVENTS = 100000 }; // They are all made beforehand, and held in memory.

static void keep_hash(size_t index, const cm_outcome *outcome, void *hash) {
    (void)index;
    *(cm_hash *)hash = cm_hash_str(outcome->result);
}

cm_hash bench_next_event(bench_run *run, cm_buf *event) {
    size_t start = event->size;
    bench_load_next(run->load, event);
    cm_str text = cm_str_skip(cm_buf_str(event), start);
    cm_hash expected;
    cm_pipeline_run(run->uncached, &text, 1, keep_hash, &expected);
    run->figures.event_bytes += text.size;
    return expected;
}

static bool measure(bench_run *run, uint64_t seed, cm_error *err) {
    CM_AUTO(cm_store) store = run->settings.store = cm_store_create(run->store_path, err);
    CM_AUTO(cm_rules) rules = cm_rules_create(NULL, 0, err);
    run->settings.rules = rules;
    cm_log(CM_LOG_INFO, "converting the debug files");
    CM_AUTO(bench_load)
    load = run->load = store ? bench_load_create(&run->args->operands, store, seed, err) : NULL;
    if (!load)
        return false;
    cm_settings without_caches = run->settings;
    without_caches.redis = NULL;
    without_caches.without_memory_caches = true;
    CM_AUTO(cm_engine) engine = cm_engine_create(&without_caches);
    CM_AUTO(cm_pipeline) uncached = run->uncached = cm_pipeline_create(engine);
    bool through_kafka = cm_flag_is_set(run->args, &flag_brokers);
    if (!(through_kafka ? bench_through_kafka : bench_in_process)(run, err))
        return false;
    bench_print(run, through_kafka, cm_flag_is_set(run->args, &cm_flag_json));
    return !run->figures.wrong ||
           cm_fail(err, CM_MALFORMED, "%zu results were missing or wrong", run->figures.wrong);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int run_bench(const cm_arguments *args) {
    bench_run run = {.args = args, .events = 60000, .rate = 1000, .threads = cm_usable_cpus()};
    uint64_t seconds = 10, seed = 1;
    cm_redis_address redis;
    const char *redis_url = cm_flag_text(args, &cm_flag_redis, NULL);
    cm_error err;
    if (!cm_flag_number(args, &flag_events, 100, 100000000, &run.events, &err) ||
        !cm_flag_number(args, &flag_rate, 1, MOST_PACED_EVENTS / 10, &run.rate, &err) ||
        !cm_flag_number(args, &flag_seconds, 1, MOST_PACED_EVENTS / run.rate, &seconds, &err) ||
        !cm_flag_number(args, &flag_threads, 1, 1024, &run.threads, &err) ||
        !cm_flag_number(args, &flag_seed, 0, 1 << 20, &seed, &err) ||
        (redis_url && !cm_redis_address_parse(redis_url, &redis, &err)))
        return cm_exit_with(&err);
    run.paced_events = run.rate * seconds;
    run.settings = (cm_settings){.redis = redis_url ? &redis : NULL,
                                 .redis_ttl_seconds = 600,
                                 .memory_bytes = (size_t)CM_DEFAULT_MEMORY_MIB << 20,
                                 .max_result_bytes = CM_DEFAULT_MAX_RESULT_BYTES};
    char *folder =
        cm_format("%s/crashmill-bench-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    run.store_path = mkdtemp(folder);
    bool ok = run.store_path ? measure(&run, seed, &err) : cm_fail_errno(&err, folder);
    if (run.store_path)
        nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(folder);
    free(run.figures.latencies_ms.items);
    cm_buf_deinit(&run.figures.metrics);
    return ok ? CM_EXIT_DONE : cm_exit_with(&err);
}

int main(int argc, char **argv) {
    const cm_command command = {
        .name = "",
        .operands = "[DEBUG_FILE...]",
        .operands_are_optional = true,
        .summary =
            "Measure crashmill on a seeded load over real ELF debug files, and check its results.\n"
            "bench/run starts Kafka and Redis and runs this against them.",
        .flags = (const cm_flag *const[]){&flag_brokers, &cm_flag_redis, &flag_events, &flag_rate,
                                          &flag_seconds, &flag_threads, &flag_seed,
                                          &cm_flag_property, &cm_flag_json, NULL},
        .run = run_bench,
    };
    cm_program_init("crashmill-bench");
    if (argc > 1 && strcmp(argv[1], bench_command_copy.name) == 0)
        return cm_command_main(&bench_command_copy, argc - 2, argv + 2);
    return cm_command_main(&command, argc - 1, argv + 1);
}
