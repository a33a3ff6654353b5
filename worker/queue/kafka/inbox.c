#include "base/log.h"
#include "queue/delivery_metrics.h"
#include "queue/kafka/committer.h"
#include "queue/kafka/lag_monitor.h"
#include "queue/kafka/output.h"
#include "queue/kafka/publisher.h"
#include "queue/kafka/sides.h"
#include "queue/kafka/topics.h"

typedef struct {
    cm_inbox inbox;
    cm_kafka kafka;
    cm_fault fault;
    // For the raw and the waiting topic. The second has a group of its own, so that a slow download
    // delays no rebalance.
    cm_consumer *consumers[2];
    cm_committer *committers[2]; // With transactions.
    cm_publisher *publisher;     // Without.
    cm_lag_monitor *lag_monitor; // May be NULL.
} inbox;

static bool take(cm_inbox *side, cm_topic from, int timeout_ms, cm_batch **batch) {
    cm_consumer *consumer = ((inbox *)side)->consumers[from == CM_TOPIC_WAITING];
    return cm_inflight_take(cm_consumer_inflight(consumer), timeout_ms, batch);
}

static void settle(cm_inbox *side, cm_batch *batch, cm_output *output) {
    inbox *self = (inbox *)side;
    output->batch = batch;
    if (self->publisher)
        cm_publisher_send(self->publisher, output);
    else
        cm_batch_add_output(batch, output);
}

static void release(cm_inbox *side, cm_batch *batch, bool is_whole) {
    (void)side;
    cm_batch_release(batch, is_whole);
}

// Transactions commit in the order of their inputs.
static bool holds_up_results(cm_inbox *side, cm_batch *batch) {
    (void)side;
    return cm_inflight_holds_outputs(((cm_open_batch *)batch)->inflight);
}

static int64_t idle_ms(cm_inbox *side) {
    inbox *self = (inbox *)side;
    int64_t raw_ms = cm_consumer_idle_ms(self->consumers[0]);
    int64_t waiting_ms = self->consumers[1] ? cm_consumer_idle_ms(self->consumers[1]) : raw_ms;
    return CM_MIN(raw_ms, waiting_ms);
}

static bool is_ready(cm_inbox *side) {
    inbox *self = (inbox *)side;
    return cm_consumer_is_in_group(self->consumers[0]) &&
           cm_lag_monitor_is_alive(self->lag_monitor);
}

static bool close_inbox(cm_inbox *side, cm_error *err) {
    inbox *self = (inbox *)side;
    cm_lag_monitor_destroy(self->lag_monitor);
    cm_publisher_destroy(self->publisher);
    for (size_t i = 0; i < CM_COUNT(self->consumers); i++) {
        cm_committer_destroy(self->committers[i]);
        cm_consumer_destroy(self->consumers[i]);
    }
    bool ok = !self->fault.is_set;
    if (!ok)
        *err = self->fault.cause;
    free(self);
    return ok;
}

static bool prepare_topics(inbox *self, const cm_inbox_config *config, cm_error *err) {
    unsigned wanted = (CM_TOPIC_BIT(CM_TOPIC_COUNT) - 1) & ~CM_TOPIC_BIT(CM_TOPIC_SESSIONS);
    if (!config->uses_waiting_topic)
        wanted &= ~CM_TOPIC_BIT(CM_TOPIC_WAITING);
    if (!cm_topics_prepare(&self->kafka, wanted, config->connect_timeout_ms, err))
        return false;
    if (self->kafka.largest_message < config->max_result_bytes)
        cm_log(CM_LOG_WARNING,
               "the output topics take only %zu bytes, so larger results will be rejected; lower "
               "--max-result-bytes",
               self->kafka.largest_message);
    if (config->has_remote_store)
        cm_topics_try_to_create(&self->kafka, CM_TOPIC_WAITING,
                                "a slow download from the store can hold up all crashes");
    // Other workers may have left reports there, so it is read wherever it exists.
    self->inbox.has_waiting_topic = cm_topics_has(&self->kafka, CM_TOPIC_WAITING);
    return true;
}

// Wrong settings show before it waits for Kafka, and so do the metrics.
static bool create_clients(inbox *self, const cm_inbox_config *config, cm_error *err) {
    const cm_kafka *kafka = &self->kafka;
    self->consumers[0] = cm_consumer_create(kafka, CM_TOPIC_RAW, config->stamp, &self->fault, err);
    if (!self->consumers[0])
        return false;
    if (config->has_metrics && !(self->lag_monitor = cm_lag_monitor_create(kafka, err)))
        return false;
    if (!prepare_topics(self, config, err))
        return false;
    if (!kafka->config.is_exactly_once &&
        !(self->publisher = cm_publisher_create(kafka, &self->fault, err)))
        return false;
    if (!self->inbox.has_waiting_topic)
        return true;
    self->consumers[1] =
        cm_consumer_create(kafka, CM_TOPIC_WAITING, config->stamp, &self->fault, err);
    return self->consumers[1] != NULL;
}

cm_inbox *cm_kafka_open_inbox(cm_queue *queue, const cm_inbox_config *config, cm_stop *stop,
                              cm_error *err) {
    inbox *self = cm_alloc(1, sizeof *self);
    self->inbox =
        (cm_inbox){false, take, settle, release, holds_up_results, idle_ms, is_ready, close_inbox};
    self->kafka = cm_kafka_of(queue, stop);
    self->fault.stop = stop;
    cm_delivery_metrics_init();
    cm_outputs_not_kept();
    if (!create_clients(self, config, err)) {
        close_inbox(&self->inbox, err);
        return NULL;
    }
    for (size_t i = 0; i < CM_COUNT(self->consumers) && self->consumers[i]; i++) {
        if (self->lag_monitor)
            cm_lag_monitor_watch(self->lag_monitor, self->consumers[i]);
        if (!self->publisher)
            self->committers[i] =
                cm_committer_create(&self->kafka, self->consumers[i], &self->fault);
        cm_consumer_start(self->consumers[i]);
    }
    return &self->inbox;
}
