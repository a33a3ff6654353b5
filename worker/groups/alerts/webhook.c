#include "groups/alerts/webhook.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "http/client.h"
#include "process/stop.h"

enum { LOOK_EVERY_MS = 250, LONGEST_WAIT_MS = 300000, GIVE_UP_DAYS = 3 };

struct cm_webhook {
    cm_db *db;
    cm_http *http;
    const char *url;
    pthread_t thread;
    atomic_bool is_running;
};

// The URL often holds a secret, so no message shows it.
static bool post(cm_webhook *webhook, cm_str body, cm_error *err) {
    CM_SCOPED(cm_http_exchange)
    exchange = {"POST", cm_strdup(webhook->url), .header = "Content-Type: application/json",
                .body = body};
    cm_http_run(webhook->http, &exchange, 1);
    if (!exchange.status)
        return cm_fail(err, CM_UNAVAILABLE, "the webhook does not answer: %s", exchange.error.text);
    return exchange.status / 100 == 2 ||
           cm_fail(err, CM_UNAVAILABLE, "the webhook answered %ld", exchange.status);
}

// One that fails goes to the back, so that it cannot hold up the others.
static bool deliver(cm_webhook *webhook, cm_error *err) {
    cm_db *db = webhook->db;
    while (!cm_stop_is_requested(cm_process_stop())) {
        CM_SCOPED(cm_buf) body = {0};
        int64_t id = cm_db_run(
            db, "SELECT id FROM alerts WHERE body IS NOT NULL ORDER BY tries, id LIMIT 1");
        cm_db_collect(db, cm_db_query(db, "SELECT body FROM alerts WHERE id = ?", CM_INT(id)),
                      &body);
        if (!body.size)
            break;
        bool ok = post(webhook, cm_buf_str(&body), err);
        bool is_over =
            cm_db_run(db,
                      "UPDATE alerts SET tries = tries + 1,"
                      " body = iif(? OR time < (SELECT time FROM confirmed_time) - ?, NULL, body)"
                      " WHERE id = ? RETURNING body IS NULL",
                      CM_INT(ok), CM_INT(GIVE_UP_DAYS * CM_DAY), CM_INT(id));
        if (!ok)
            return is_over ? cm_fail_in(err, "gave up on an alert after %d days", GIVE_UP_DAYS)
                           : cm_fail_in(err, "alerts wait in the database");
    }
    return cm_db_check(db, err);
}

static void *run(void *context) {
    cm_webhook *webhook = context;
    for (int64_t due = 0, wait = LOOK_EVERY_MS; webhook->is_running; cm_clock_sleep_ms(20)) {
        if (cm_clock_ms() < due)
            continue;
        cm_error err;
        bool ok = deliver(webhook, &err);
        if (!ok)
            cm_log(CM_LOG_WARNING, "%s", err.text);
        wait = ok ? LOOK_EVERY_MS : CM_MIN(wait * 4, LONGEST_WAIT_MS);
        due = cm_clock_ms() + wait;
    }
    return NULL;
}

cm_webhook *cm_webhook_create(const char *db_path, const char *url, const cm_stop *stop,
                              cm_error *err) {
    (void)stop;
    cm_db *db = cm_db_create(db_path, CM_DB_CHANGE, err);
    if (!db)
        return NULL;
    cm_webhook *webhook = cm_alloc(1, sizeof *webhook);
    webhook->db = db;
    webhook->http =
        cm_http_create(&(cm_http_settings){.stall_seconds = 10, .most_bytes = 16 << 20});
    webhook->url = url;
    webhook->is_running = true;
    webhook->thread = cm_thread_start(run, webhook);
    return webhook;
}

static void end_thread(cm_webhook *webhook) {
    if (atomic_exchange(&webhook->is_running, false))
        pthread_join(webhook->thread, NULL);
}

bool cm_webhook_finish(cm_webhook *webhook, cm_error *err) {
    if (webhook)
        end_thread(webhook);
    return !webhook || deliver(webhook, err);
}

void cm_webhook_destroy(cm_webhook *webhook) {
    if (!webhook)
        return;
    end_thread(webhook);
    cm_http_destroy(webhook->http);
    cm_db_destroy(webhook->db);
    free(webhook);
}
