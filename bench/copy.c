// A worker's consumer and producer, with nothing between them. As a bare copy it writes what it
// reads. As the floor it writes a finished result for each.
#include "base/clock.h"
#include "base/thread.h"
#include "bench.h"
#include "cli/queue_flags.h"
#include "cli/signals.h"
#include "process/heap.h"
#include "queue/kafka/consumer.h"

static const cm_flag flag_events = {"events", "N", "stop after this many", .is_required = true};

static const cm_flag flag_results = {"results", "FILE",
                                     .help = "write these lines in turn instead"};

typedef struct {
    CM_VEC(cm_str) results;
    size_t written;
    cm_kafka kafka;
    cm_stop *stop;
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
        cm_stop_request(self->stop);
}

static void copy_batches(copier *self) {
    for (cm_batch *batch; cm_inflight_take(self->inflight, 1000, &batch);) {
        for (size_t i = 0; batch && i < batch->count; i++) {
            const cm_message *message = &batch->messages[i];
            cm_str value = self->results.count
                               ? self->results.items[self->written++ % self->results.count]
                               : message->value;
            cm_batch_hold(batch);
            if (cm_kafka_produce(self->producer,
                                 &(cm_outgoing){self->kafka.topics[CM_TOPIC_REJECTED], message->key,
                                                value, .token = batch}))
                abort();
        }
        if (batch)
            cm_batch_release(batch, true);
    }
}

static void *serve_deliveries(void *context) {
    copier *self = context;
    while (!self->is_done)
        rd_kafka_poll(self->producer, 50);
    return NULL;
}

static int copy(const cm_arguments *args) {
    static const cm_stamp stamp = {"copy", CM_NO_USER_KEY};
    copier self = {.stop = cm_stop_on_signals(CM_STOP_CUTS_QUEUE)};
    cm_fault fault = {.stop = self.stop};
    cm_error err;
    cm_heap_keep_freed(); // As in a worker.
    CM_AUTO(cm_queue) queue = cm_queue_from_flags(args, NULL, &err);
    if (!queue || !cm_flag_number(args, &flag_events, 1, UINT64_MAX, &self.left, &err))
        return cm_exit_with(&err);
    CM_SCOPED(cm_file) results = {0};
    if (cm_flag_is_set(args, &flag_results) &&
        !cm_file_load(&results, cm_flag_text(args, &flag_results, ""), &err))
        return cm_exit_with(&err);
    for (cm_str rest = results.bytes; rest.size;)
        CM_VEC_PUSH(&self.results, cm_str_cut(&rest, "\n"));
    BENCH_TEXT group = cm_format("crashmill-bench-%lld", (long long)cm_clock_wall_us());
    self.kafka = cm_kafka_of(queue, self.stop);
    self.kafka.config.group = group;
    self.kafka.largest_message = 1000000;
    const cm_producer_plan plan = {.on_delivery = on_delivery, .context = &self};
    self.producer = cm_kafka_create_producer(&self.kafka, &plan, &err);
    cm_consumer *consumer =
        self.producer ? cm_consumer_create(&self.kafka, CM_TOPIC_RAW, &stamp, &fault, &err) : NULL;
    if (!consumer)
        return cm_exit_with(&err);
    self.inflight = cm_consumer_inflight(consumer);
    pthread_t deliveries = cm_thread_start(serve_deliveries, &self);
    cm_consumer_start(consumer);
    copy_batches(&self);
    self.is_done = true;
    pthread_join(deliveries, NULL);
    rd_kafka_destroy(self.producer);
    cm_consumer_destroy(consumer);
    free(self.results.items);
    return fault.is_set ? cm_exit_with(&fault.cause) : CM_EXIT_DONE;
}

const cm_command bench_command_copy = {
    .name = "copy",
    .summary =
        "Copy messages from the input topic to the rejected topic. The bench runs this itself.",
    .flags = (const cm_flag *const[]){CM_KAFKA_FLAGS, &flag_events, &flag_results, NULL},
    .run = copy,
};
