#include "queue/kafka/lag_monitor.h"

#include "base/clock.h"
#include "base/metrics.h"
#include "base/thread.h"

enum { EVERY_MS = 1000, STEP_MS = 50, REQUEST_MS = 2000, SILENCE_MS = 5000 };

typedef struct {
    cm_consumer *consumer;
    cm_gauge *lag;
} watched;

struct cm_lag_monitor {
    rd_kafka_t *client;
    const cm_stop *stop;
    pthread_t thread;
    watched consumers[2];
    _Atomic size_t count;
    _Atomic int64_t alive_until_ms;
    _Atomic bool is_closing;
    cm_gauge *is_up;
};

// Returns whether Kafka answered.
static bool measure_lag(cm_lag_monitor *monitor, const watched *each) {
    uint64_t lag = cm_inflight_open_messages(cm_consumer_inflight(each->consumer));
    CM_AUTO(cm_kafka_offsets)
    read = cm_partitions_positions(cm_consumer_partitions(each->consumer));
    CM_AUTO(cm_kafka_offsets) ends = rd_kafka_topic_partition_list_copy(read);
    for (int i = 0; i < ends->cnt; i++)
        ends->elems[i].offset = RD_KAFKA_OFFSET_END;
    bool has_answer = ends->cnt && !rd_kafka_offsets_for_times(monitor->client, ends, REQUEST_MS);
    for (int i = 0; has_answer && i < ends->cnt; i++)
        lag += (uint64_t)CM_MAX(ends->elems[i].offset - read->elems[i].offset, 0);
    if (has_answer || !ends->cnt)
        *each->lag = lag;
    return has_answer;
}

static bool answers(rd_kafka_t *client) {
    const rd_kafka_metadata_t *metadata;
    if (rd_kafka_metadata(client, 0, NULL, &metadata, REQUEST_MS / 4))
        return false;
    rd_kafka_metadata_destroy(metadata);
    return true;
}

static void *watch(void *context) {
    cm_lag_monitor *monitor = context;
    for (int64_t next_ms = 0; !monitor->is_closing && !cm_stop_is_requested(monitor->stop);) {
        rd_kafka_poll(monitor->client, STEP_MS);
        if (cm_clock_ms() < next_ms)
            continue;
        bool has_answer = false;
        for (size_t i = 0; i < monitor->count; i++)
            has_answer |= measure_lag(monitor, &monitor->consumers[i]);
        if (has_answer || answers(monitor->client)) {
            monitor->alive_until_ms = cm_clock_ms() + SILENCE_MS;
            next_ms = cm_clock_ms() + EVERY_MS;
        }
        *monitor->is_up = cm_lag_monitor_is_alive(monitor);
    }
    return NULL;
}

cm_lag_monitor *cm_lag_monitor_create(const cm_kafka *kafka, cm_error *err) {
    const cm_property defaults[] = {{"allow.auto.create.topics", "false"}, {0}};
    rd_kafka_t *client = cm_kafka_create(
        cm_kafka_configure(kafka, RD_KAFKA_PRODUCER, defaults, err), RD_KAFKA_PRODUCER, err);
    if (!client)
        return NULL;
    cm_lag_monitor *monitor = cm_alloc(1, sizeof *monitor);
    monitor->client = client;
    monitor->stop = kafka->stop;
    monitor->is_up = cm_metrics_gauge("1 while Kafka answers.", "crashmill_kafka_up");
    monitor->thread = cm_thread_start(watch, monitor);
    return monitor;
}

void cm_lag_monitor_destroy(cm_lag_monitor *monitor) {
    if (!monitor)
        return;
    monitor->is_closing = true;
    pthread_join(monitor->thread, NULL);
    rd_kafka_destroy(monitor->client);
    free(monitor);
}

void cm_lag_monitor_watch(cm_lag_monitor *monitor, cm_consumer *consumer) {
    cm_gauge *lag =
        cm_metrics_gauge("Messages in this worker's partitions with no outcome yet.",
                         "crashmill_consumer_lag{topic=\"%s\"}", cm_consumer_topic(consumer));
    monitor->consumers[monitor->count] = (watched){consumer, lag};
    monitor->count++;
}

bool cm_lag_monitor_is_alive(const cm_lag_monitor *monitor) {
    return cm_clock_ms() < monitor->alive_until_ms;
}
