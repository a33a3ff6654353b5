#include "groups/alerts/webhook.h"

#include "base/log.h"
#include "base/thread.h"
#include "http/client.h"

enum { LOOK_EVERY_MS = 250, LONGEST_WAIT_MS = 300000, GIVE_UP_DAYS = 3 };

struct cm_webhook {
    cm_db *db;
    cm_http *http;
    const char *url;
    const cm_stop *stop;  // The caller's. It also ends the round of deliveries in progress.
    cm_stop *thread_stop; // Its child, which lets that round finish.
    pthread_t thread;
    bool has_thread;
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
    while (!cm_stop_is_requested(webhook->stop)) {
        CM_SCOPED(cm_arena) arena = {0};
        int64_t id = cm_db_run(
            db, "SELECT id FROM alerts WHERE body IS NOT NULL ORDER BY tries, id LIMIT 1");
        sqlite3_stmt *rows = cm_db_query(db, "SELECT body FROM alerts WHERE id = ?", CM_INT(id));
        cm_str body = cm_db_first_text(db, rows, &arena);
        if (!body.size)
            break;
        bool ok = post(webhook, body, err);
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
    int64_t wait_ms = LOOK_EVERY_MS;
    do {
        cm_error err;
        bool ok = deliver(webhook, &err);
        if (!ok)
            cm_log(CM_LOG_WARNING, "%s", err.text);
        cm_db_recover(webhook->db);
        wait_ms = ok ? LOOK_EVERY_MS : CM_MIN(wait_ms * 4, LONGEST_WAIT_MS);
    } while (!cm_stop_wait(webhook->thread_stop, wait_ms));
    return NULL;
}

cm_webhook *cm_webhook_create(const char *db_path, const char *url, const cm_stop *stop,
                              cm_error *err) {
    cm_db *db = cm_db_create(db_path, CM_DB_CHANGE, err);
    if (!db)
        return NULL;
    cm_webhook *webhook = cm_alloc(1, sizeof *webhook);
    *webhook = (cm_webhook){.db = db, .url = url, .stop = stop, .has_thread = true};
    webhook->http =
        cm_http_create(&(cm_http_settings){.stall_seconds = 10, .most_bytes = 16 << 20});
    webhook->thread_stop = cm_stop_create(stop);
    webhook->thread = cm_thread_start(run, webhook);
    return webhook;
}

static void end_thread(cm_webhook *webhook) {
    cm_stop_request(webhook->thread_stop);
    if (webhook->has_thread)
        pthread_join(webhook->thread, NULL);
    webhook->has_thread = false;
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
    cm_stop_destroy(webhook->thread_stop);
    cm_http_destroy(webhook->http);
    cm_db_destroy(webhook->db);
    free(webhook);
}
