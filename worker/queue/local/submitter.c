// Whichever thread finds no commit in progress writes the reports of all that wait, with one sync.
#include <inttypes.h>

#include "base/clock.h"
#include "process/lock.h"
#include "queue/local/room.h"
#include "queue/local/sides.h"
#include "queue/routing.h"
#include "report/wrapper.h"

// A server that is not ready may get no report with which to try again.
enum { REFUSED_FOR_MS = 10000 };

typedef struct {
    cm_buf key, body;
    cm_topic topic;
    cm_error *error;
} new_report;

typedef CM_VEC(new_report) new_reports;

typedef struct {
    cm_submitter submitter;
    cm_tables tables;
    cm_room room;
    _Atomic int64_t refused_until_ms;
    pthread_mutex_t lock;
    pthread_cond_t committed;
    new_reports waiting;
    uint64_t begun, ended; // Commits.
} submitter;

static void insert(cm_tables *tables, const new_report *report) {
    int64_t turn = cm_tables_next_turn(tables);
    if (report->topic == CM_TOPIC_SESSIONS) { // No worker has a part in these.
        cm_db_run(tables->db, "INSERT INTO results VALUES(?, ?, ?, '', ?)", CM_INT(turn),
                  CM_BLOB(cm_buf_str(&report->key)), CM_INT(cm_clock_wall_us() / 1000),
                  CM_BLOB(cm_buf_str(&report->body)));
        return;
    }
    cm_db_run(tables->db, "INSERT INTO bodies VALUES(?, ?)", CM_INT(turn),
              CM_BLOB(cm_buf_str(&report->body)));
    cm_db_run(tables->db,
              "INSERT INTO reports(turn, topic, body, key, time) VALUES(?1, " CM_SQL_RAW
              ", ?1, ?, ?)",
              CM_INT(turn), CM_BLOB(cm_buf_str(&report->key)), CM_INT(cm_clock_wall_us() / 1000));
}

static void commit(submitter *self, new_reports *reports) {
    size_t bytes = 0;
    for (size_t i = 0; i < reports->count; i++)
        bytes += reports->items[i].body.size;
    cm_room_measure(&self->room);
    cm_tables_begin(&self->tables);
    bool fits = cm_room_make(&self->room, &self->tables, bytes);
    for (size_t i = 0; fits && i < reports->count; i++)
        insert(&self->tables, &reports->items[i]);
    cm_error err = {0};
    if (cm_tables_end(&self->tables, &err) && !fits)
        cm_error_set(&err, CM_UNAVAILABLE,
                     "the folder has reached its --data-size, %" PRIu64
                     " MiB, and nothing in it may be removed",
                     self->room.config->most_bytes >> 20);
    self->refused_until_ms = err.code ? cm_clock_ms() + REFUSED_FOR_MS : 0;
    for (size_t i = 0; i < reports->count; i++)
        *reports->items[i].error = err;
    free(reports->items);
}

static void await_commit(submitter *self, const new_report *reports, size_t count) {
    CM_LOCK(&self->lock);
    for (size_t i = 0; i < count; i++)
        CM_VEC_PUSH(&self->waiting, reports[i]);
    for (uint64_t own = self->begun + 1; self->ended < own;) {
        if (self->begun > self->ended) {
            pthread_cond_wait(&self->committed, &self->lock);
            continue;
        }
        new_reports taken = self->waiting;
        self->waiting = (new_reports){0};
        self->begun++;
        pthread_mutex_unlock(&self->lock);
        commit(self, &taken);
        pthread_mutex_lock(&self->lock);
        self->ended++;
        pthread_cond_broadcast(&self->committed);
    }
}

static void submit(cm_submitter *side, const cm_raw_report *reports, size_t count,
                   cm_error *errors) {
    new_report *packed = cm_alloc(count, sizeof *packed);
    for (size_t i = 0; i < count; i++) {
        CM_SCOPED(cm_buf) wrapped = {0};
        if (reports[i].topic == CM_TOPIC_RAW)
            cm_wrapper_write(&reports[i].origin, (cm_str){0}, &wrapped);
        cm_buf_add_str(&wrapped, reports[i].body);
        cm_pack(cm_buf_str(&wrapped), &packed[i].body);
        cm_add_crash_key(&reports[i].origin, &packed[i].key);
        packed[i].topic = reports[i].topic;
        packed[i].error = &errors[i];
    }
    await_commit((submitter *)side, packed, count);
    for (size_t i = 0; i < count; i++) {
        cm_buf_deinit(&packed[i].key);
        cm_buf_deinit(&packed[i].body);
    }
    free(packed);
}

static cm_submitter_state state(cm_submitter *side) {
    bool is_refused = cm_clock_ms() < ((submitter *)side)->refused_until_ms;
    return is_refused ? CM_SUBMITTER_REFUSED : CM_SUBMITTER_READY;
}

static void close_submitter(cm_submitter *side) {
    cm_tables_deinit(&((submitter *)side)->tables);
    free(side);
}

cm_submitter *cm_local_open_submitter(cm_queue *queue, bool is_patient, cm_error *err) {
    (void)is_patient;
    submitter *self = cm_alloc(1, sizeof *self);
    *self = (submitter){.submitter = {submit, state, close_submitter},
                        .room.config = &((cm_local *)queue)->config,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .committed = PTHREAD_COND_INITIALIZER};
    if (cm_tables_init(&self->tables, queue->location, err))
        return &self->submitter;
    close_submitter(&self->submitter);
    return NULL;
}
