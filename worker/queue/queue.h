// A queue carries reports from the intake to the workers, and results from there to the groups.
// This is all that the rest of the program knows of it. kafka/ and local/ implement it.
//
// Each kind of user opens its own side: the intake a submitter, a worker an inbox, `reprocess` a
// backlog, and the ingester the results. What an outcome becomes is decided above the queue, in
// routing.h and progress.h. Offsets, transactions and size limits stay below.
//
// tests/queue/contract.c checks an implementation against what this file promises.
#pragma once

#include "base/string_set.h"
#include "process/stop.h"
#include "queue/message.h"

/** Takes reports in. Any thread may call. */
typedef struct cm_submitter cm_submitter;

typedef enum {
    CM_SUBMITTER_AWAY,    // Submitting fails at once.
    CM_SUBMITTER_REFUSED, // It is connected, but the last report failed.
    CM_SUBMITTER_READY,
} cm_submitter_state;

struct cm_submitter {
    /** Returns once each report is durable, which CM_OK in `errors` says, or has failed. One that
     *  failed may still arrive. */
    void (*submit)(cm_submitter *self, const cm_raw_report *reports, size_t count,
                   cm_error *errors);
    cm_submitter_state (*state)(cm_submitter *self);
    void (*close)(cm_submitter *self);
};

/** Gives a worker batches of reports, and takes their outputs. A report is done only once its batch
 *  was released with success and its outputs are durable. Otherwise it is given out again. Any
 *  thread may call. */
typedef struct cm_inbox cm_inbox;

typedef struct {
    const cm_stamp *stamp;
    size_t max_result_bytes;
    bool uses_waiting_topic, has_remote_store;
    bool has_metrics;
    int64_t connect_timeout_ms; // 0 is until `stop`.
} cm_inbox_config;

struct cm_inbox {
    bool has_waiting_topic; // Also if only earlier workers used it.
    /** Waits for a batch from the raw or the waiting topic, or gives NULL. After `stop` it gives
     * what it has read already, and once all of that is done it returns false. */
    bool (*take)(cm_inbox *self, cm_topic from, int timeout_ms, cm_batch **batch);
    /** Takes an output of one of the batch's messages. */
    void (*settle)(cm_inbox *self, cm_batch *batch, cm_output *output);
    /** Call it once for each batch. `is_whole` says that every message got its outputs. */
    void (*release)(cm_inbox *self, cm_batch *batch, bool is_whole);
    /** Whether later results cannot be published until this batch is released. */
    bool (*holds_up_results)(cm_inbox *self, cm_batch *batch);
    /** How long it has had nothing to do, or -1. */
    int64_t (*idle_ms)(cm_inbox *self);
    /** Whether reports would reach it now. It needs `has_metrics`. */
    bool (*is_ready)(cm_inbox *self);
    /** Call it once `take` has returned false. Fails with the cause if it stopped by itself. */
    bool (*close)(cm_inbox *self, cm_error *err);
};

/** The reports that wait for symbols, and the rejected ones. Several backlogs may be open, and each
 *  report is still settled once. After CM_UNAVAILABLE, read again. For one thread at a time. */
typedef struct cm_backlog cm_backlog;

typedef struct {
    cm_message message;
    cm_labels labels;
    cm_str images; // As in its output. Empty stands for all.
} cm_kept_report;

/** Gets at most CM_BATCH_MESSAGES, which last for the call. */
typedef bool cm_kept_report_sink(const cm_kept_report *reports, size_t count, void *context,
                                 cm_error *err);

typedef struct {
    const cm_stamp *stamp; // NULL only reads.
    bool reads_rejected;
} cm_backlog_config;

struct cm_backlog {
    cm_stamp workers_stamp; // Of a worker whose settings differ. Otherwise it is unknown.
    /** Gives the pending reports that the sink has not yet taken with success. It ends early on
     *  `stop`. */
    bool (*read_pending)(cm_backlog *self, cm_kept_report_sink *sink, void *context, cm_error *err);
    /** Makes the next reading give again those that wait for one of these image ids, as cm_id_parse
     *  spells them. NULL means all. */
    void (*rewind)(cm_backlog *self, const cm_string_set *images);
    /** Gives the rejected reports that were never settled. */
    bool (*read_rejected)(cm_backlog *self, cm_kept_report_sink *sink, void *context,
                          cm_error *err);
    /** The size from which a result may not fit. Only a sink may call these two. */
    size_t (*result_limit)(cm_backlog *self);
    /** Publishes all of the outputs or none. Their inputs are then no longer kept, unless they are
     *  among the outputs again. The caller still owns the outputs. */
    bool (*settle)(cm_backlog *self, const cm_outputs *outputs, cm_error *err);
    void (*close)(cm_backlog *self);
};

/** The messages of the grouped, the unsymbolicated and the sessions topic. For one thread at a
 * time. */
typedef struct cm_results cm_results;

typedef struct {
    int64_t next;
    char bookmark[64]; // For the queue, to tell whether `next` still means the same.
} cm_result_place;

/** How far one topic has been read. */
typedef struct {
    const char *queue_id, *topic;   // They tell one deployment's places from another's.
    CM_VEC(cm_result_place) places; // For each partition. One that is absent starts at 0.
} cm_result_cursor;

enum { CM_RESULT_TOPICS = 3 };

typedef CM_VEC(cm_message) cm_messages;

struct cm_results {
    /** Set them before the first reading, to go on from there. Each reading moves them past what it
     *  gave. */
    cm_result_cursor cursors[CM_RESULT_TOPICS];
    bool is_drained;    // After the last reading, no partition had any more.
    bool has_caught_up; // Each has been at its end since this was last true.
    /** Waits a moment, and appends up to a few megabytes of results. */
    bool (*read)(cm_results *self, cm_messages *results, cm_error *err);
    /** Frees and removes them. Any thread may call. */
    void (*discard)(cm_results *self, cm_messages *results);
    /** Says that the results before these cursors are counted for good, so the queue may drop them.
     *  NULL if it keeps them anyway. One other thread may call. */
    void (*confirm)(cm_results *self, const cm_result_cursor cursors[CM_RESULT_TOPICS]);
    /** All results must have been discarded. */
    void (*close)(cm_results *self);
};

typedef struct cm_queue cm_queue;

/** What it opens borrows the queue and the arguments, and is NULL after a failure. */
struct cm_queue {
    /** A patient one connects now, and waits long for each report. The other never waits for more
     *  than a few seconds, and connects in the background. Only that one takes sessions. */
    cm_submitter *(*open_submitter)(cm_queue *self, bool is_patient, cm_error *err);
    /** It requests `stop` itself if it cannot go on. */
    cm_inbox *(*open_inbox)(cm_queue *self, const cm_inbox_config *config, cm_stop *stop,
                            cm_error *err);
    cm_backlog *(*open_backlog)(cm_queue *self, const cm_backlog_config *config,
                                const cm_stop *stop, cm_error *err);
    /** A `timeout_ms` of 0 waits for the queue until `stop`. */
    cm_results *(*open_results)(cm_queue *self, int64_t timeout_ms, const cm_stop *stop,
                                cm_error *err);
    void (*destroy)(cm_queue *self);
    const char *location, *input_name; // Such as the brokers, and the raw topic's name.
};

static inline void cm_queue_destroy(cm_queue *queue) {
    if (queue)
        queue->destroy(queue);
}
CM_DEFINE_DROP(cm_queue)
