#include "kafka/pulse.h"

#include "base/clock.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "cli/stop.h"

enum { EVERY_MS = 1000, STEP_MS = 50, REQUEST_MS = 2000, SILENCE_MS = 5000 };

typedef struct {
    cm_consumer *consumer;
    cm_gauge *lag;
} watched;

struct cm_pulse {
    rd_kafka_t *client;
    pthread_t thread;
    watched consumers[2];
    _Atomic size_t count;
    _Atomic int64_t alive_until_ms;
    _Atomic bool is_closing;
    cm_gauge *is_up;
};

// Returns whether Kafka answered.
static bool measure_lag(cm_pulse *pulse, const watched *each) {
    uint64_t lag;
    rd_kafka_topic_partition_list_t *read = cm_consumer_positions(each->consumer, &lag);
    rd_kafka_topic_partition_list_t *ends = rd_kafka_topic_partition_list_copy(read);
    for (int i = 0; i < ends->cnt; i++)
        ends->elems[i].offset = RD_KAFKA_OFFSET_END;
    bool has_answer = ends->cnt && !rd_kafka_offsets_for_times(pulse->client, ends, REQUEST_MS);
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
    cm_pulse *pulse = context;
    for (int64_t next_ms = 0; !pulse->is_closing && !cm_stop_is_requested();) {
        rd_kafka_poll(pulse->client, STEP_MS);
        if (cm_clock_ms() < next_ms)
            continue;
        bool has_answer = false;
        for (size_t i = 0; i < pulse->count; i++)
            has_answer |= measure_lag(pulse, &pulse->consumers[i]);
        if (has_answer || answers(pulse->client)) {
            pulse->alive_until_ms = cm_clock_ms() + SILENCE_MS;
            next_ms = cm_clock_ms() + EVERY_MS;
        }
        *pulse->is_up = cm_pulse_is_alive(pulse);
    }
    return NULL;
}

cm_pulse *cm_pulse_create(const cm_arguments *args, cm_error *err) {
    const cm_property defaults[] = {{"allow.auto.create.topics", "false"}, {0}};
    rd_kafka_t *client = cm_kafka_create(cm_kafka_configure(args, RD_KAFKA_PRODUCER, defaults, err),
                                         RD_KAFKA_PRODUCER, err);
    if (!client)
        return NULL;
    cm_pulse *pulse = cm_alloc(1, sizeof *pulse);
    pulse->client = client;
    pulse->is_up = cm_metrics_gauge("1 while Kafka answers.", "crashmill_kafka_up");
    pulse->thread = cm_thread_start(beat, pulse);
    return pulse;
}

void cm_pulse_destroy(cm_pulse *pulse) {
    if (!pulse)
        return;
    pulse->is_closing = true;
    pthread_join(pulse->thread, NULL);
    rd_kafka_destroy(pulse->client);
    free(pulse);
}

void cm_pulse_watch(cm_pulse *pulse, cm_consumer *consumer, const char *topic) {
    cm_gauge *lag = cm_metrics_gauge("Messages in this worker's partitions with no outcome yet.",
                                     "crashmill_consumer_lag{topic=\"%s\"}", topic);
    pulse->consumers[pulse->count] = (watched){consumer, lag};
    pulse->count++;
}

bool cm_pulse_is_alive(const cm_pulse *pulse) { return cm_clock_ms() < pulse->alive_until_ms; }
