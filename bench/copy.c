// The floor: a worker's consumer and producer, with nothing between them.
#include <malloc.h>

#include "base/clock.h"
#include "base/thread.h"
#include "bench.h"
#include "cli/signals.h"
#include "queue/kafka/consumer.h"
#include "queue/kafka/topics.h"

static const cm_flag flag_events = {"events", "N", "stop after this many", .is_required = true};

typedef struct {
    cm_topics topics;
    cm_inflight *inflight;
    rd_kafka_t *producer;
    uint64_t left;
    _Atomic bool is_done;
} copier;

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context) {
    (void)producer;
    copier *self = context;
    cm_batch_release(message->_private, !message->err);
    if (__atomic_sub_fetch(&self->left, 1, __ATOMIC_RELAXED) == 0)
        cm_stop_request(cm_process_stop());
}

static void *copy_batches(void *context) {
    copier *self = context;
    for (cm_batch *batch; cm_inflight_take(self->inflight, 1000, &batch);) {
        for (size_t i = 0; batch && i < batch->count; i++) {
            const rd_kafka_message_t *message = batch->messages[i];
            cm_batch_hold(batch);
            if (cm_kafka_produce(self->producer,
                                 &(cm_outgoing){self->topics.names[CM_TOPIC_REJECTED],
                                                cm_kafka_key(message), cm_kafka_value(message),
                                                .token = batch}))
                abort();
        }
        if (batch)
            cm_batch_release(batch, true);
    }
    return NULL;
}

static void *serve_deliveries(void *context) {
    copier *self = context;
    while (!self->is_done)
        rd_kafka_poll(self->producer, 50);
    return NULL;
}

static int copy(const cm_arguments *args) {
    static const cm_stamp stamp = {"copy", CM_NO_USER_KEY};
    copier self = {0};
    cm_error err;
    cm_stop_on_signals(CM_STOP_CUTS_KAFKA);
    // As in a worker, so that large buffers are not faulted in again and again.
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    CM_AUTO(cm_consumer) consumer = NULL;
    BENCH_TEXT group = cm_format("crashmill-bench-%lld", (long long)cm_clock_wall_us());
    if (!cm_flag_number(args, &flag_events, 1, UINT64_MAX, &self.left, &err) ||
        !cm_topics_from_flags(args, &self.topics, &err) ||
        !(consumer = cm_consumer_create(args, group, &stamp, true, &err)) ||
        !(self.producer = cm_kafka_create_producer(
              args, &(cm_producer_plan){1000000, 0, on_delivery, .context = &self}, &err)))
        return cm_exit_with(&err);
    self.inflight = cm_consumer_inflight(consumer);
    pthread_t threads[] = {cm_thread_start(copy_batches, &self),
                           cm_thread_start(serve_deliveries, &self)};
    bool ok = cm_consumer_run(consumer, self.topics.names[CM_TOPIC_RAW], &err);
    cm_inflight_close(self.inflight);
    self.is_done = true;
    for (size_t i = 0; i < CM_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    rd_kafka_destroy(self.producer);
    return ok ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command bench_command_copy = {
    .name = "copy",
    .summary =
        "Copy messages from the input topic to the rejected topic. The bench runs this itself.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, &flag_events, NULL},
    .run = copy,
};
