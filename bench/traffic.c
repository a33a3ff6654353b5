#include "traffic.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "cli/queue_flags.h"
#include "events.h"
#include "queue/kafka/topics.h"

typedef struct {
    cm_hash expected;
    _Atomic int64_t due_us;
    bool has_arrived;
} event;

struct bench_traffic {
    bench_run *run;
    bench_source *source;
    char prefix[64];
    cm_kafka kafka;
    cm_queue *queue;
    rd_kafka_t *producer, *consumer;
    rd_kafka_topic_partition_list_t *unread; // Where the consumer is to start.
    event *events;
    size_t undelivered, event_bytes, result_bytes;
    size_t first, end; // The events whose results are awaited.
    bench_samples latencies_ms;
};

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context) {
    (void)producer;
    ((bench_traffic *)context)->undelivered += message->err != 0;
}

static void send_event(bench_traffic *self, size_t number, cm_str text, int64_t due_us) {
    self->events[number].due_us = due_us;
    self->undelivered +=
        cm_kafka_produce(self->producer,
                         &(cm_outgoing){self->kafka.topics[CM_TOPIC_RAW], .value = text}) != 0;
    rd_kafka_poll(self->producer, 0);
}

static bool connect_clients(bench_traffic *self, cm_error *err) {
    const cm_arguments *args = self->run->args;
    cm_kafka_config config = {cm_flag_text(args, &cm_flag_brokers, ""), self->prefix,
                              .properties = cm_flag_texts(args, &cm_flag_property),
                              .partitions = 12};
    self->queue = cm_kafka_queue_create(&config);
    free((void *)config.properties.items);
    self->kafka = cm_kafka_of(self->queue, NULL);
    const cm_property reading[] = {
        {"group.id", self->prefix},      {"auto.offset.reset", "earliest"},
        {"fetch.wait.max.ms", "5"},      {"queued.max.messages.kbytes", "1000000"},
        {"enable.auto.commit", "false"}, {0}};
    const cm_producer_plan plan = {BENCH_PATIENCE_MS, on_delivery, self, .is_prompt = true};
    if (!cm_topics_prepare(&self->kafka, CM_TOPIC_BIT(CM_TOPIC_COUNT) - 1, BENCH_PATIENCE_MS / 2,
                           err))
        return false;
    self->producer = cm_kafka_create_producer(&self->kafka, &plan, err);
    if (self->producer)
        self->consumer =
            cm_kafka_create(cm_kafka_configure(&self->kafka, RD_KAFKA_CONSUMER, reading, err),
                            RD_KAFKA_CONSUMER, err);
    return self->consumer != NULL;
}

static void delete_topics(bench_traffic *self) {
    rd_kafka_DeleteTopic_t *topics[CM_TOPIC_COUNT];
    for (cm_topic topic = 0; topic < CM_TOPIC_COUNT; topic++)
        topics[topic] = rd_kafka_DeleteTopic_new(self->kafka.topics[topic]);
    rd_kafka_queue_t *replies = rd_kafka_queue_new(self->producer);
    rd_kafka_set_log_level(self->producer, 0); // It would complain that its topics have gone.
    rd_kafka_DeleteTopics(self->producer, topics, CM_TOPIC_COUNT, NULL, replies);
    rd_kafka_event_destroy(rd_kafka_queue_poll(replies, -1));
    rd_kafka_queue_destroy(replies);
    rd_kafka_DeleteTopic_destroy_array(topics, CM_TOPIC_COUNT);
}

static bool fill_backlog(bench_traffic *self, cm_error *err) {
    cm_log(CM_LOG_INFO, "filling the input topic");
    CM_SCOPED(cm_buf) text = {0};
    for (size_t i = 0; i < self->run->events; i++) {
        if (i == self->run->events / 2)
            bench_source_ship_release(self->source);
        if (!bench_source_next(self->source, &text, &self->events[i].expected, err))
            return false;
        self->event_bytes += text.size;
        send_event(self, i, cm_buf_str(&text), 0);
    }
    rd_kafka_flush(self->producer, -1);
    return !self->undelivered ||
           cm_fail(err, CM_UNAVAILABLE, "Kafka did not take %zu events; are they too large for it?",
                   self->undelivered);
}

bench_traffic *bench_traffic_create(bench_run *run, cm_error *err) {
    bench_traffic *self = cm_alloc(1, sizeof *self);
    self->run = run;
    self->events = cm_alloc(run->events + run->repeats * run->paced_events, sizeof *self->events);
    snprintf(self->prefix, sizeof self->prefix, "crashmill-bench-%lld",
             (long long)cm_clock_wall_us());
    self->source = bench_source_create(run, run->shape, err);
    if (self->source && connect_clients(self, err) && fill_backlog(self, err))
        return self;
    bench_traffic_destroy(self);
    return NULL;
}

void bench_traffic_destroy(bench_traffic *traffic) {
    if (!traffic)
        return;
    if (traffic->consumer)
        rd_kafka_destroy(traffic->consumer);
    if (traffic->producer) {
        delete_topics(traffic);
        rd_kafka_destroy(traffic->producer);
    }
    cm_queue_destroy(traffic->queue);
    bench_source_destroy(traffic->source);
    if (traffic->unread)
        rd_kafka_topic_partition_list_destroy(traffic->unread);
    free(traffic->latencies_ms.items);
    free(traffic->events);
    free(traffic);
}

const char *bench_traffic_prefix(const bench_traffic *traffic) { return traffic->prefix; }

cm_str bench_traffic_first_results(const bench_traffic *traffic) {
    return bench_source_first_results(traffic->source);
}

double bench_traffic_event_bytes(const bench_traffic *traffic) {
    return (double)traffic->event_bytes / (double)traffic->run->events;
}

// The consumer stops meanwhile, so that it takes no CPU from what is timed.
void bench_traffic_skip_results(bench_traffic *traffic) {
    static const cm_topic outputs[] = {CM_TOPIC_GROUPED, CM_TOPIC_UNSYMBOLICATED,
                                       CM_TOPIC_PROFILES};
    rd_kafka_assign(traffic->consumer, NULL);
    if (traffic->unread)
        rd_kafka_topic_partition_list_destroy(traffic->unread);
    traffic->unread = rd_kafka_topic_partition_list_new(8);
    for (size_t output = 0; output < CM_COUNT(outputs); output++) {
        const char *name = traffic->kafka.topics[outputs[output]];
        rd_kafka_topic_t *handle = rd_kafka_topic_new(traffic->producer, name, NULL);
        const rd_kafka_metadata_t *metadata;
        if (!rd_kafka_metadata(traffic->producer, 0, handle, &metadata, BENCH_PATIENCE_MS)) {
            for (int32_t i = 0; i < metadata->topics[0].partition_cnt; i++)
                rd_kafka_query_watermark_offsets(
                    traffic->consumer, name, i, &(int64_t){0},
                    &rd_kafka_topic_partition_list_add(traffic->unread, name, i)->offset,
                    BENCH_PATIENCE_MS);
            rd_kafka_metadata_destroy(metadata);
        }
        rd_kafka_topic_destroy(handle);
    }
}

// Returns whether it was awaited. A result may come twice.
static bool take_result(bench_traffic *self, const rd_kafka_message_t *message) {
    cm_str result = cm_kafka_value(message);
    uint64_t number;
    if (!cm_str_to_decimal(cm_str_base_name(cm_kafka_key(message)), &number) ||
        number >= self->end) {
        self->run->wrong++;
        return false;
    }
    event *sent = &self->events[number];
    self->run->wrong += !cm_hash_equal(cm_hash_str(result), sent->expected);
    if (sent->has_arrived || number < self->first)
        return false;
    self->result_bytes += result.size;
    CM_VEC_PUSH(&self->latencies_ms, (double)(cm_clock_wall_us() - sent->due_us) / 1000);
    return sent->has_arrived = true;
}

static void *read_results(void *context) {
    bench_traffic *self = context;
    size_t left = self->end - self->first;
    self->result_bytes = self->latencies_ms.count = 0;
    rd_kafka_message_t *message;
    while (left && (message = rd_kafka_consumer_poll(self->consumer, BENCH_PATIENCE_MS))) {
        left -= !message->err && take_result(self, message);
        rd_kafka_message_destroy(message);
    }
    self->run->wrong += left;
    return NULL;
}

double bench_traffic_check_backlog(bench_traffic *traffic) {
    cm_log(CM_LOG_INFO, "checking the results");
    traffic->first = 0;
    traffic->end = traffic->run->events;
    for (size_t i = 0; i < traffic->end; i++)
        traffic->events[i].has_arrived = false;
    rd_kafka_assign(traffic->consumer, traffic->unread);
    read_results(traffic);
    return (double)traffic->result_bytes / (double)traffic->end;
}

// A latency counts from when the event was due, so a sender that falls behind hides nothing.
static void send_steadily(bench_traffic *self, const cm_buf *texts) {
    bench_run *run = self->run;
    int64_t most_late_us = 0;
    pthread_t reader = cm_thread_start(read_results, self);
    int64_t start = cm_clock_wall_us();
    for (size_t i = 0; i < run->paced_events; i++) {
        int64_t due = start + (int64_t)(i * 1000000 / run->rate);
        while (cm_clock_wall_us() < due)
            cm_clock_sleep_ms(1);
        int64_t late_us = cm_clock_wall_us() - due;
        most_late_us = CM_MAX(most_late_us, late_us);
        send_event(self, self->first + i, cm_buf_str(&texts[i]), due);
    }
    double rate = (double)run->paced_events * 1e6 / (double)(cm_clock_wall_us() - start);
    rd_kafka_flush(self->producer, -1);
    pthread_join(reader, NULL);
    bench_note(&run->figures,
               (bench_meaning){"paced_rate", .label = "steady rate, events a second"}, rate);
    bench_note_latencies(&run->figures, &self->latencies_ms);
    bench_note(
        &run->figures,
        (bench_meaning){"sender_late_ms", "the most that the sender was late, ms", .decimals = 1},
        (double)most_late_us / 1000);
}

bool bench_traffic_measure_latency(bench_traffic *traffic, cm_error *err) {
    cm_log(CM_LOG_INFO, "measuring latency");
    bench_run *run = traffic->run;
    traffic->first = traffic->end;
    traffic->end += run->paced_events;
    cm_buf *texts = cm_alloc(run->paced_events, sizeof *texts);
    bool ok = true;
    for (size_t i = 0; ok && i < run->paced_events; i++) {
        if (i == run->paced_events / 2)
            bench_source_ship_release(traffic->source);
        ok = bench_source_next(traffic->source, &texts[i],
                               &traffic->events[traffic->first + i].expected, err);
    }
    if (ok)
        send_steadily(traffic, texts);
    for (size_t i = 0; i < run->paced_events; i++)
        cm_buf_deinit(&texts[i]);
    free(texts);
    return ok;
}
