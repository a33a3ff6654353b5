// One real worker: first flat out on a backlog, and then at a steady rate, for latency.
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "child.h"
#include "kafka/topics.h"

enum { PATIENCE_MS = 60000, POLL_MS = 20 };

typedef struct {
    cm_hash expected;
    _Atomic int64_t due_us;
    bool has_arrived;
} event;

typedef struct {
    bench_run *run;
    char prefix[64];
    cm_topics topics;
    rd_kafka_t *producer, *consumer;
    bench_child worker;
    int metrics_port;
    event *events;
    size_t total, arrived, undelivered;
} trial;

static void on_delivery(rd_kafka_t *producer, const rd_kafka_message_t *message, void *context) {
    (void)producer;
    ((trial *)context)->undelivered += message->err != 0;
}

static void send_event(trial *self, size_t number, cm_str text, int64_t due_us) {
    self->events[number].due_us = due_us;
    self->undelivered +=
        cm_kafka_produce(self->producer,
                         &(cm_outgoing){self->topics.names[CM_TOPIC_RAW], .value = text}) != 0;
    rd_kafka_poll(self->producer, 0);
}

static bool connect_clients(trial *self, cm_error *err) {
    const cm_arguments *args = self->run->args;
    cm_arguments with_prefix = {
        .given = {&(cm_given_flag){&cm_flag_topic_prefix, self->prefix}, 1, 1}};
    const cm_property reading[] = {{"group.id", self->prefix},
                                   {"auto.offset.reset", "earliest"},
                                   {"fetch.wait.max.ms", "5"},
                                   {"queued.max.messages.kbytes", "1000000"},
                                   {0}};
    return cm_topics_from_flags(&with_prefix, &self->topics, err) &&
           cm_topics_prepare(args, &self->topics, CM_TOPIC_BIT(CM_TOPIC_WAITING) - 1,
                             PATIENCE_MS / 2, err) &&
           (self->producer = cm_kafka_create_producer(
                args,
                &(cm_producer_plan){self->topics.largest_message, PATIENCE_MS, on_delivery, self,
                                    .is_prompt = true},
                err)) &&
           (self->consumer = cm_kafka_create(
                cm_kafka_configure(args, RD_KAFKA_CONSUMER, reading, err), RD_KAFKA_CONSUMER, err));
}

static bool fill_backlog(trial *self, cm_error *err) {
    cm_log(CM_LOG_INFO, "filling the input topic");
    CM_SCOPED(cm_buf) text = {0};
    for (size_t i = 0; i < self->run->events; i++, text.size = 0) {
        self->events[i].expected = bench_next_event(self->run, &text);
        send_event(self, i, cm_buf_str(&text), 0);
    }
    rd_kafka_flush(self->producer, -1);
    return !self->undelivered || cm_fail(err, CM_UNAVAILABLE, "Kafka did not take every event");
}

static bool time_bare_copy(trial *self, cm_error *err) {
    cm_log(CM_LOG_INFO, "timing a bare copy");
    char count[24];
    snprintf(count, sizeof count, "%zu", (size_t)self->run->events);
    const char *const words[] = {
        "crashmill-bench", "copy", "--topic-prefix", self->prefix, "--events", count, NULL};
    bench_child copy;
    if (!bench_child_start(&copy, self->run, words, err) || !bench_child_finish(&copy, false, err))
        return false;
    self->run->figures.copy_cpu_seconds = copy.cpu_seconds;
    return true;
}

static bool start_worker(trial *self, const char *group, const char *redis, cm_error *err) {
    char metrics[32], threads[24];
    self->metrics_port = bench_free_port();
    snprintf(metrics, sizeof metrics, "127.0.0.1:%d", self->metrics_port);
    snprintf(threads, sizeof threads, "%zu", (size_t)self->run->threads);
    setenv("CRASHMILL_REDIS", redis, 1);
    const char *const words[] = {"crashmill",      "worker",     "--store",   self->run->store_path,
                                 "--topic-prefix", self->prefix, "--group",   group,
                                 "--metrics",      metrics,      "--threads", threads,
                                 "--redis-ttl",    "600",        NULL};
    return bench_child_start(&self->worker, self->run, words, err);
}

// The clock runs from the last look that saw no work begun to the first that saw all delivered.
static bool drain_backlog(trial *self, cm_error *err) {
    bench_figures *figures = &self->run->figures;
    figures->events = 0;
    int64_t start = cm_clock_ms(), last_progress = start;
    while (figures->events < self->run->events) {
        int64_t before = cm_clock_ms();
        cm_clock_sleep_ms(POLL_MS);
        bench_read_metrics(self->metrics_port, &figures->metrics);
        size_t done = (size_t)bench_metric(cm_buf_str(&figures->metrics), "crashmill_events_total");
        if (bench_metric(cm_buf_str(&figures->metrics), "crashmill_cache_lookups_total") == 0)
            start = before;
        last_progress = done > figures->events ? before : last_progress;
        figures->events = done;
        if (!bench_child_is_running(&self->worker) || before - last_progress > PATIENCE_MS)
            return cm_fail(err, CM_UNAVAILABLE, "the worker stopped after %zu events", done);
    }
    figures->seconds = (double)(cm_clock_ms() - start) / 1000;
    figures->cpu_seconds = bench_child_cpu_seconds(&self->worker);
    return true;
}

static void take_result(trial *self, const rd_kafka_message_t *message) {
    bench_figures *figures = &self->run->figures;
    cm_str result = cm_kafka_value(message);
    uint64_t number;
    if (!cm_str_to_decimal(cm_str_base_name(cm_kafka_key(message)), &number) ||
        number >= self->total ||
        !cm_hash_equal(cm_hash_str(result), self->events[number].expected)) {
        figures->wrong++;
    } else if (!self->events[number].has_arrived) {
        self->events[number].has_arrived = true;
        self->arrived++;
        if (number < self->run->events)
            figures->result_bytes += result.size;
        else
            CM_VEC_PUSH(&figures->latencies_ms,
                        (double)(cm_clock_wall_us() - self->events[number].due_us) / 1000);
    }
}

static void read_results(trial *self, size_t wanted) {
    rd_kafka_message_t *message;
    while (self->arrived + self->run->figures.wrong < wanted &&
           (message = rd_kafka_consumer_poll(self->consumer, PATIENCE_MS))) {
        if (!message->err)
            take_result(self, message);
        rd_kafka_message_destroy(message);
    }
}

static void *read_all_results(void *context) {
    read_results(context, ((trial *)context)->total);
    return NULL;
}

// Java compiles a new broker's code for a worker's traffic only once it has seen some, and takes a
// core to do so. The worker that is timed starts afresh, and Redis is still empty.
static bool warm_broker_up(trial *self, cm_error *err) {
    cm_log(CM_LOG_INFO, "warming the broker up");
    cm_error ignored;
    if (!start_worker(self, self->topics.names[CM_TOPIC_PENDING], "", err))
        return false;
    bool ok = drain_backlog(self, err);
    return bench_child_finish(&self->worker, true, ok ? err : &ignored) && ok;
}

// So that only the timed worker's results are checked.
static rd_kafka_topic_partition_list_t *find_ends_of_output(const trial *self) {
    rd_kafka_topic_partition_list_t *ends = rd_kafka_topic_partition_list_new(8);
    for (cm_topic topic = CM_TOPIC_GROUPED; topic <= CM_TOPIC_UNSYMBOLICATED; topic++) {
        const char *name = self->topics.names[topic];
        rd_kafka_topic_t *handle = rd_kafka_topic_new(self->producer, name, NULL);
        const rd_kafka_metadata_t *metadata;
        if (!rd_kafka_metadata(self->producer, 0, handle, &metadata, PATIENCE_MS)) {
            for (int32_t i = 0; i < metadata->topics[0].partition_cnt; i++)
                rd_kafka_query_watermark_offsets(
                    self->consumer, name, i, &(int64_t){0},
                    &rd_kafka_topic_partition_list_add(ends, name, i)->offset, PATIENCE_MS);
            rd_kafka_metadata_destroy(metadata);
        }
        rd_kafka_topic_destroy(handle);
    }
    return ends;
}

// A latency counts from when the event was due, so a sender that falls behind hides nothing.
static void measure_latency(trial *self) {
    bench_run *run = self->run;
    cm_log(CM_LOG_INFO, "measuring latency");
    uint64_t backlog_bytes = run->figures.event_bytes;
    cm_buf *texts = cm_alloc(run->paced_events, sizeof *texts);
    for (size_t i = 0; i < run->paced_events; i++)
        self->events[run->events + i].expected = bench_next_event(run, &texts[i]);
    run->figures.event_bytes = backlog_bytes;
    pthread_t reader = cm_thread_start(read_all_results, self);
    int64_t start = cm_clock_wall_us();
    for (size_t i = 0; i < run->paced_events; i++) {
        int64_t due = start + (int64_t)(i * 1000000 / run->rate);
        while (cm_clock_wall_us() < due)
            cm_clock_sleep_ms(1);
        send_event(self, run->events + i, cm_buf_str(&texts[i]), due);
        cm_buf_deinit(&texts[i]);
    }
    run->figures.paced_rate =
        (double)run->paced_events * 1e6 / (double)(cm_clock_wall_us() - start);
    rd_kafka_flush(self->producer, -1);
    pthread_join(reader, NULL);
    free(texts);
    run->figures.wrong = CM_MAX(run->figures.wrong, self->total - self->arrived);
    run->figures.peak_memory = bench_child_peak_memory(&self->worker);
}

static bool time_worker(trial *self, cm_error *err) {
    cm_log(CM_LOG_INFO, "timing the worker");
    rd_kafka_topic_partition_list_t *ends = find_ends_of_output(self);
    bool ok = start_worker(self, self->topics.names[CM_TOPIC_RAW],
                           cm_flag_text(self->run->args, &cm_flag_redis, ""), err);
    if (ok) {
        if ((ok = drain_backlog(self, err))) {
            cm_log(CM_LOG_INFO, "checking the results");
            rd_kafka_assign(self->consumer, ends);
            read_results(self, self->run->events);
            measure_latency(self);
        }
        cm_error ignored;
        ok = bench_child_finish(&self->worker, true, ok ? err : &ignored) && ok;
    }
    rd_kafka_topic_partition_list_destroy(ends);
    return ok;
}

static void delete_topics(trial *self) {
    rd_kafka_DeleteTopic_t *topics[CM_TOPIC_COUNT];
    for (cm_topic topic = 0; topic < CM_TOPIC_COUNT; topic++)
        topics[topic] = rd_kafka_DeleteTopic_new(self->topics.names[topic]);
    rd_kafka_queue_t *replies = rd_kafka_queue_new(self->producer);
    rd_kafka_set_log_level(self->producer, 0); // It would complain that its topics have gone.
    rd_kafka_DeleteTopics(self->producer, topics, CM_TOPIC_COUNT, NULL, replies);
    rd_kafka_event_destroy(rd_kafka_queue_poll(replies, -1));
    rd_kafka_queue_destroy(replies);
    rd_kafka_DeleteTopic_destroy_array(topics, CM_TOPIC_COUNT);
}

bool bench_through_kafka(bench_run *run, cm_error *err) {
    trial self = {.run = run, .total = run->events + run->paced_events};
    self.events = cm_alloc(self.total, sizeof *self.events);
    snprintf(self.prefix, sizeof self.prefix, "crashmill-bench-%lld",
             (long long)cm_clock_wall_us());
    bool ok = connect_clients(&self, err) && fill_backlog(&self, err) &&
              warm_broker_up(&self, err) && time_bare_copy(&self, err) && time_worker(&self, err);
    if (self.consumer)
        rd_kafka_destroy(self.consumer);
    if (self.producer) {
        delete_topics(&self);
        rd_kafka_destroy(self.producer);
    }
    free(self.events);
    return ok;
}
