#include "consume/retention.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "process/stop.h"

const cm_flag cm_flag_report_retention = {
    "report-retention", "DAYS",
    .help = "remove large reports from the store after this long; 0 is never (38)"};

// A report may wait for a week on the input topic, and then for 30 days for its symbols.
enum { USUAL_DAYS = 38, MOST_DAYS = 3650, EVERY_MS = 60 * 60 * 1000 };

struct cm_retention {
    cm_store *store;
    unsigned days;
    pthread_t thread;
};

static bool should_stop(void) { return cm_stop_is_requested(cm_process_stop()); }

static void expire(const cm_retention *retention) {
    size_t removed;
    cm_error err;
    if (!cm_store_expire_reports(retention->store, retention->days, should_stop, &removed, &err))
        cm_log(CM_LOG_WARNING, "old reports were not removed: %s", err.text);
    if (removed)
        cm_log(CM_LOG_INFO, "removed %zu stored reports that were more than %u days old", removed,
               retention->days);
}

static void *run(void *context) {
    const cm_retention *retention = context;
    for (int64_t next = 0; retention->days && !cm_stop_is_requested(cm_process_stop());
         cm_clock_sleep_ms(100)) {
        if (cm_clock_ms() >= next) {
            expire(retention);
            next = cm_clock_ms() + EVERY_MS;
        }
    }
    return NULL;
}

cm_retention *cm_retention_create(const cm_arguments *args, cm_store *store, cm_error *err) {
    uint64_t days = USUAL_DAYS;
    if (!cm_flag_number(args, &cm_flag_report_retention, 0, MOST_DAYS, &days, err))
        return NULL;
    cm_retention *retention = cm_alloc(1, sizeof *retention);
    retention->store = store;
    retention->days = (unsigned)days;
    retention->thread = cm_thread_start(run, retention);
    return retention;
}

void cm_retention_destroy(cm_retention *retention) {
    if (!retention)
        return;
    cm_stop_request(cm_process_stop());
    pthread_join(retention->thread, NULL);
    free(retention);
}
