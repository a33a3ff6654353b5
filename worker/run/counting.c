#include "run/counting.h"

#include "base/log.h"
#include "base/thread.h"
#include "groups/ingest/ingester.h"
#include "queue/local/kept.h"

enum { RETRY_MS = 2000, FIRST_EXPIRY_MS = 3000, EXPIRE_EVERY_MS = CM_HOUR * 1000 };

struct cm_counting {
    cm_counting_config config;
    cm_stop *stop;
    cm_delivery *delivery;
    pthread_t counter, expirer;
};

// The queue holds only results that are not counted yet, so it is read from its start. A saved
// place could be wrong, after the two files were restored from different moments.
static bool count(const cm_counting *self, cm_error *err) {
    const cm_counting_config *config = &self->config;
    CM_AUTO(cm_db) db = cm_db_create(config->db_path, CM_DB_CHANGE, err);
    if (!db)
        return false;
    // The log counts against the folder's size.
    cm_db_script(db, "PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 8388608");
    CM_AUTO(cm_writer) writer = cm_writer_create(db, config->settings.retention_days);
    cm_writer_limit_results(writer, config->settings.results_mib << 20);
    const cm_ingester_config ingester = {
        config->queue,     db, writer, &config->settings.marks, .idle_limit_ms = -1,
        .from_start = true};
    return cm_ingester_run(&ingester, self->stop, err);
}

static void *count_until_stopped(void *context) {
    const cm_counting *self = context;
    cm_error err;
    while (!count(self, &err)) {
        cm_log(CM_LOG_WARNING, "results wait to be counted: %s", err.text);
        if (cm_stop_wait(self->stop, RETRY_MS))
            break;
    }
    return NULL;
}

static bool expire(const cm_counting_config *config, cm_error *err) {
    cm_db *db = cm_db_create(config->db_path, CM_DB_READ, err);
    if (!db)
        return false;
    int64_t confirmed = cm_db_run(db, "SELECT time FROM confirmed_time");
    cm_db_destroy(db);
    return cm_kept_expire(config->queue->location,
                          confirmed - (int64_t)config->settings.retention_days * CM_DAY, err);
}

static void *expire_until_stopped(void *context) {
    const cm_counting *self = context;
    for (int64_t wait_ms = FIRST_EXPIRY_MS; !cm_stop_wait(self->stop, wait_ms);
         wait_ms = EXPIRE_EVERY_MS) {
        cm_error err;
        if (self->config.settings.retention_days && !expire(&self->config, &err))
            cm_log(CM_LOG_WARNING, "old reports were not removed: %s", err.text);
    }
    return NULL;
}

cm_counting *cm_counting_create(const cm_counting_config *config, cm_error *err) {
    cm_counting *self = cm_alloc(1, sizeof *self);
    *self = (cm_counting){*config, .stop = cm_stop_create(NULL)};
    self->delivery =
        cm_delivery_create(config->db_path, &self->config.settings.delivery, self->stop, err);
    if (!self->delivery) {
        cm_stop_destroy(self->stop);
        free(self);
        return NULL;
    }
    self->counter = cm_thread_start(count_until_stopped, self);
    self->expirer = cm_thread_start(expire_until_stopped, self);
    return self;
}

void cm_counting_destroy(cm_counting *counting) {
    if (!counting)
        return;
    cm_stop_request(counting->stop);
    pthread_join(counting->counter, NULL);
    pthread_join(counting->expirer, NULL);
    cm_delivery_destroy(counting->delivery);
    cm_stop_destroy(counting->stop);
    free(counting);
}
