#include "queue/kafka/lag_monitor.h"

#include "base/clock.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "process/stop.h"

enum { EVERY_MS = 1000, STEP_MS = 50, REQUEST_MS = 2000, SILENCE_MS = 5000 };

typedef struct {
    cm_consumer *consumer;
    cm_gauge *lag;
} watched;

struct cm_lag_monitor {
    rd_kafka_t *client;
    pthread_t thread;
    watched consumers[2];
    _Atomic size_t count;
    _Atomic int64_t alive_until_ms;
    _Atomic bool is_closing;
    cm_gauge *is_up;
};

// Returns whether Kafka answered.
static bool measure_lag(cm_lag_monitor *monitor_of_lag, const watched *each) {
    uint64_t lag;
    rd_kafka_topic_partition_list_t *read = cm_consumer_positions(each->consumer, &lag);
    rd_kafka_topic_partition_list_t *ends = rd_kafka_topic_partition_list_copy(read);
    for (int i = 0; i < ends->cnt; i++)
        ends->elems[i].offset = RD_KAFKA_OFFSET_END;
    bool has_answer =
        ends->cnt && !rd_kafka_offsets_for_times(monitor_of_lag->client, ends, REQUEST_MS);
    for (int i = 0; has_answer && i < ends->cnt; i++)
        lag += (uint64_t)CM_MAX(ends->elems[i].offset - read->elems[i].offset, 0);
    if (has_answer || !ends->cnt)
        *each->lag = lag;
    rd_kafka_topic_partition_list_destroy(read);
    rd_kafka_topic_partition_list_destroy(ends);
    return has_answer;
}

static bool answers(rd_kafka_t *client) {
    const rd_kafka_metadata_t *metadata;
    if (rd_kafka_metadata(client, 0, NULL, &metadata, REQUEST_MS / 4))
        return false;
    rd_kafka_metadata_destroy(metadata);
    return true;
}

static void *beat(void *context) {
    cm_lag_monitor *monitor_of_lag = context;
    for (int64_t next_ms = 0;
         !monitor_of_lag->is_closing && !cm_stop_is_requested(cm_process_stop());) {
        rd_kafka_poll(monitor_of_lag->client, STEP_MS);
        if (cm_clock_ms() < next_ms)
            continue;
        bool has_answer = false;
        for (size_t i = 0; i < monitor_of_lag->count; i++)
            has_answer |= measure_lag(monitor_of_lag, &monitor_of_lag->consumers[i]);
        if (has_answer || answers(monitor_of_lag->client)) {
            monitor_of_lag->alive_until_ms = cm_clock_ms() + SILENCE_MS;
            next_ms = cm_clock_ms() + EVERY_MS;
        }
        *monitor_of_lag->is_up = cm_lag_monitor_is_alive(monitor_of_lag);
    }
    return NULL;
}

cm_lag_monitor *cm_lag_monitor_create(const cm_arguments *args, cm_error *err) {
    const cm_property defaults[] = {{"allow.auto.create.topics", "false"}, {0}};
    rd_kafka_t *client = cm_kafka_create(cm_kafka_configure(args, RD_KAFKA_PRODUCER, defaults, err),
                                         RD_KAFKA_PRODUCER, err);
    if (!client)
        return NULL;
    cm_lag_monitor *monitor_of_lag = cm_alloc(1, sizeof *monitor_of_lag);
    monitor_of_lag->client = client;
    monitor_of_lag->is_up = cm_metrics_gauge("1 while Kafka answers.", "crashmill_kafka_up");
    monitor_of_lag->thread = cm_thread_start(beat, monitor_of_lag);
    return monitor_of_lag;
}

void cm_lag_monitor_destroy(cm_lag_monitor *monitor_of_lag) {
    if (!monitor_of_lag)
        return;
    monitor_of_lag->is_closing = true;
    pthread_join(monitor_of_lag->thread, NULL);
    rd_kafka_destroy(monitor_of_lag->client);
    free(monitor_of_lag);
}

void cm_lag_monitor_watch(cm_lag_monitor *monitor_of_lag, cm_consumer *consumer,
                          const char *topic) {
    cm_gauge *lag = cm_metrics_gauge("Messages in this worker's partitions with no outcome yet.",
                                     "crashmill_consumer_lag{topic=\"%s\"}", topic);
    monitor_of_lag->consumers[monitor_of_lag->count] = (watched){consumer, lag};
    monitor_of_lag->count++;
}

bool cm_lag_monitor_is_alive(const cm_lag_monitor *monitor_of_lag) {
    return cm_clock_ms() < monitor_of_lag->alive_until_ms;
}
