#include "groups/alerts/delivery.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "groups/db/db.h"
#include "http/client.h"

enum { LOOK_EVERY_MS = 250, LONGEST_WAIT_MS = 300000, GIVE_UP_DAYS = 3 };
enum { MOST_IN_A_MINUTE = 10, MINUTE_MS = 60000, MOST_IN_A_SUMMARY = 100 };
enum { WEBHOOK = 1, MAIL = 2 }; // The bits of `sent_to`.

typedef struct {
    cm_delivery *all;
    int bit;
    cm_db *db;
    int64_t minute_end_ms;
    int sent_in_minute;
    bool has_summarised;
} destination;

struct cm_delivery {
    const cm_delivery_config *config;
    cm_http *http;
    const cm_stop *stop;  // The caller's. It also ends the round of deliveries in progress.
    cm_stop *thread_stop; // Its child, which lets that round finish.
    int bits;
    size_t count, running;
    destination destinations[2];
    pthread_t threads[2];
};

// The URL often holds a secret, so no message shows it.
static bool post(const cm_delivery *self, json_t *alert, cm_error *err) {
    CM_SCOPED(cm_buf) body = {0};
    cm_alert_write(alert, self->config->format, self->config->routing_key, &body);
    CM_SCOPED(cm_http_exchange)
    exchange = {"POST", cm_strdup(self->config->webhook),
                .header = "Content-Type: application/json", .body = cm_buf_str(&body)};
    cm_http_run(self->http, &exchange, 1);
    if (!exchange.status)
        return cm_fail(err, CM_UNAVAILABLE, "the webhook does not answer: %s", exchange.error.text);
    return exchange.status / 100 == 2 ||
           cm_fail(err, CM_UNAVAILABLE, "the webhook answered %ld", exchange.status);
}

// In this part of queries, ?1 is the destination's bit, and ?2 and ?3 are the first and last id.
#define WAITING " body IS NOT NULL AND NOT sent_to & ?1"
#define WAITING_BETWEEN WAITING " AND id BETWEEN ?2 AND ?3"

// What matters most comes first.
static json_t *read_alerts(const destination *to, int64_t first, int64_t last) {
    json_t *alerts = json_array();
    sqlite3_stmt *rows =
        cm_db_query(to->db,
                    "SELECT body FROM alerts WHERE" WAITING_BETWEEN
                    " ORDER BY mark <> 'regressed', mark <> 'spiking', id LIMIT ?4",
                    CM_INT(to->bit), CM_INT(first), CM_INT(last), CM_INT(MOST_IN_A_SUMMARY));
    while (cm_db_next(to->db, rows))
        json_array_append_new(alerts, json_loadb(cm_db_bytes(rows, 0).data,
                                                 cm_db_bytes(rows, 0).size, JSON_ALLOW_NUL, NULL));
    return alerts;
}

// Sends the `count` alerts that wait from one id to another, as one message.
static bool send_range(destination *to, int64_t first, int64_t last, int64_t count, cm_error *err) {
    const cm_delivery *all = to->all;
    char id[48];
    snprintf(id, sizeof id, "%" PRId64 "-%" PRId64 "-%" PRId64,
             cm_db_run(to->db, "SELECT time FROM alerts WHERE id = ?", CM_INT(last)), last, count);
    json_t *alerts = read_alerts(to, first, last);
    json_t *whole = count > 1 ? cm_alert_summary(alerts, count, id, all->config->page_url) : alerts;
    json_t *alert = count > 1 ? whole : json_array_get(alerts, 0);
    bool ok =
        !alert || (to->bit == WEBHOOK ? post(all, alert, err)
                                      : cm_mail_send(&all->config->mail, cm_alert_title(alert),
                                                     cm_alert_url(alert), err));
    json_decref(whole);
    bool is_over = cm_db_run(to->db,
                             "UPDATE alerts SET tries = tries + 1, sent_to = sent_to | ?4, body = "
                             "iif((sent_to | ?4) & ?5 = ?5"
                             " OR (NOT ?4 AND time < (SELECT time FROM confirmed_time) - ?6), "
                             "NULL, body) WHERE" WAITING_BETWEEN " RETURNING body IS NULL",
                             CM_INT(to->bit), CM_INT(first), CM_INT(last), CM_INT(ok ? to->bit : 0),
                             CM_INT(all->bits), CM_INT(GIVE_UP_DAYS * CM_DAY));
    if (!ok)
        return is_over ? cm_fail_in(err, "gave up on an alert after %d days", GIVE_UP_DAYS)
                       : cm_fail_in(err, "alerts wait in the database");
    to->sent_in_minute++;
    to->has_summarised |= count > 1;
    return true;
}

// One that fails goes to the back, so that it cannot hold up the others. In a flood, alerts gather
// for the next minute's summary, unless this is the last round.
static bool deliver(destination *to, bool is_last, cm_error *err) {
    cm_db *db = to->db;
    while (!cm_stop_is_requested(to->all->stop)) {
        int64_t last =
            cm_db_run(db, "SELECT max(id) FROM alerts INDEXED BY waiting_alerts WHERE" WAITING,
                      CM_INT(to->bit));
        if (!last)
            break;
        int64_t count = cm_db_run(
            db, "SELECT count(*) FROM alerts INDEXED BY waiting_alerts WHERE" WAITING_BETWEEN,
            CM_INT(to->bit), CM_INT(0), CM_INT(last));
        if (cm_clock_ms() >= to->minute_end_ms)
            *to = (destination){to->all, to->bit, db, .minute_end_ms = cm_clock_ms() + MINUTE_MS};
        bool is_flood = count > MOST_IN_A_MINUTE;
        if (!is_last && (is_flood ? to->has_summarised : to->sent_in_minute >= MOST_IN_A_MINUTE))
            break;
        int64_t next =
            cm_db_run(db, "SELECT id FROM alerts WHERE" WAITING " ORDER BY tries, id LIMIT 1",
                      CM_INT(to->bit));
        if (!(is_flood ? send_range(to, 0, last, count, err) : send_range(to, next, next, 1, err)))
            return false;
    }
    return cm_db_check(db, err);
}

static void *run(void *context) {
    destination *to = context;
    int64_t wait_ms = LOOK_EVERY_MS;
    do {
        cm_error err;
        bool ok = deliver(to, false, &err);
        if (!ok)
            cm_log(CM_LOG_WARNING, "%s", err.text);
        cm_db_recover(to->db);
        wait_ms = ok ? LOOK_EVERY_MS : CM_MIN(wait_ms * 4, LONGEST_WAIT_MS);
    } while (!cm_stop_wait(to->all->thread_stop, wait_ms));
    return NULL;
}

cm_delivery *cm_delivery_create(const char *db_path, const cm_delivery_config *config,
                                const cm_stop *stop, cm_error *err) {
    cm_delivery *self = cm_alloc(1, sizeof *self);
    *self =
        (cm_delivery){config, .stop = stop, .thread_stop = cm_stop_create(stop),
                      .bits = (config->webhook ? WEBHOOK : 0) | (config->mail.server ? MAIL : 0)};
    if (self->bits) // It also starts libcurl, for mail.
        self->http =
            cm_http_create(&(cm_http_settings){.stall_seconds = 10, .most_bytes = 16 << 20});
    for (int bit = WEBHOOK; bit <= MAIL; bit++) {
        cm_db *db = self->bits & bit ? cm_db_create(db_path, CM_DB_CHANGE, err) : NULL;
        if (db) {
            self->destinations[self->count++] = (destination){self, bit, .db = db};
        } else if (self->bits & bit) {
            cm_delivery_destroy(self);
            return NULL;
        }
    }
    for (; self->running < self->count; self->running++)
        self->threads[self->running] = cm_thread_start(run, &self->destinations[self->running]);
    return self;
}

static void end_threads(cm_delivery *self) {
    cm_stop_request(self->thread_stop);
    while (self->running)
        pthread_join(self->threads[--self->running], NULL);
}

bool cm_delivery_finish(cm_delivery *delivery, cm_error *err) {
    end_threads(delivery);
    bool ok = true;
    for (size_t i = 0; i < delivery->count; i++)
        ok &= deliver(&delivery->destinations[i], true, err);
    return ok;
}

void cm_delivery_destroy(cm_delivery *delivery) {
    if (!delivery)
        return;
    end_threads(delivery);
    for (size_t i = 0; i < delivery->count; i++)
        cm_db_destroy(delivery->destinations[i].db);
    cm_stop_destroy(delivery->thread_stop);
    if (delivery->http)
        cm_http_destroy(delivery->http);
    free(delivery);
}
