#include "kafka/pending.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/intmap.h"
#include "cli/stop.h"

enum { PATIENCE_MS = 30000, POLL_MS = 100 };

typedef struct {
    int64_t next;      // The first offset that no sweep has seen.
    int64_t from, to;  // What the pass under way reads.
    int64_t last_live; // The highest offset of a record that was not a tombstone.
    bool is_being_read;
} partition;

struct cm_pending {
    rd_kafka_t *client;
    const char *topic;
    CM_VEC(partition) partitions;
    cm_intmap
        live; // By key: the low bits of its last record's offset, plus one. 0 after a tombstone.
    rd_kafka_message_t *batch[CM_PENDING_BATCH];
    size_t batch_count;
    cm_pending_sink sink;
    void *context;
};

cm_pending *cm_pending_create(const cm_arguments *args, const char *topic, cm_error *err) {
    // It joins no group and commits nothing, but librdkafka needs the name.
    const cm_property defaults[] = {{"group.id", topic},
                                    {"enable.auto.commit", "false"},
                                    {"enable.partition.eof", "true"},

                                    {"fetch.wait.max.ms", "20"},
                                    {"fetch.queue.backoff.ms", "5"},
                                    {0}};
    rd_kafka_conf_t *conf = cm_kafka_configure(args, RD_KAFKA_CONSUMER, defaults, err);
    cm_kafka_read_from_start(conf);
    rd_kafka_t *client = cm_kafka_create(conf, RD_KAFKA_CONSUMER, err);
    if (!client)
        return NULL;
    rd_kafka_poll_set_consumer(client);
    cm_pending *pending = cm_alloc(1, sizeof *pending);
    *pending = (cm_pending){.client = client, .topic = topic};
    return pending;
}

void cm_pending_destroy(cm_pending *pending) {
    if (!pending)
        return;
    rd_kafka_destroy(pending->client);
    free(pending->partitions.items);
    cm_intmap_deinit(&pending->live);
    free(pending);
}

static uint32_t *mark_of(cm_pending *pending, const rd_kafka_message_t *message) {
    return cm_intmap_at(&pending->live,
                        cm_hash64(cm_kafka_key(message), (uint64_t)message->partition));
}

static uint32_t mark_for(const rd_kafka_message_t *message) {
    return (uint32_t)(message->offset % UINT32_MAX) + 1;
}

void cm_pending_forget(cm_pending *pending, const rd_kafka_message_t *message) {
    *mark_of(pending, message) = 0;
}

static bool find_ends(cm_pending *pending, cm_error *err) {
    rd_kafka_topic_t *topic = rd_kafka_topic_new(pending->client, pending->topic, NULL);
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t error =
        rd_kafka_metadata(pending->client, 0, topic, &metadata, PATIENCE_MS);
    if (!error) {
        while (pending->partitions.count < (size_t)metadata->topics[0].partition_cnt)
            CM_VEC_PUSH(&pending->partitions, (partition){.last_live = -1});
        error = metadata->topics[0].err;
        rd_kafka_metadata_destroy(metadata);
    }
    rd_kafka_topic_destroy(topic);
    for (size_t i = 0; i < pending->partitions.count && !error; i++) {
        partition *each = &pending->partitions.items[i];
        error = rd_kafka_query_watermark_offsets(pending->client, pending->topic, (int32_t)i,
                                                 &each->from, &each->to, PATIENCE_MS);
        each->from = CM_MAX(each->from, each->next);
    }
    return !error || cm_fail(err, CM_UNAVAILABLE, "cannot read %s: %s", pending->topic,
                             rd_kafka_err2str(error));
}

static bool flush_batch(cm_pending *pending, bool ok, cm_error *err) {
    cm_str reports[CM_PENDING_BATCH];
    for (size_t i = 0; i < pending->batch_count; i++)
        reports[i] = cm_kafka_value(pending->batch[i]);
    ok =
        ok && (!pending->batch_count ||
               pending->sink(pending->batch, reports, pending->batch_count, pending->context, err));
    while (pending->batch_count)
        rd_kafka_message_destroy(pending->batch[--pending->batch_count]);
    return ok;
}

// Each takes the message.
typedef bool record_reader(cm_pending *pending, rd_kafka_message_t *message, cm_error *err);

static bool note_record(cm_pending *pending, rd_kafka_message_t *message, cm_error *err) {
    (void)err;
    partition *in = &pending->partitions.items[message->partition];
    *mark_of(pending, message) = message->payload ? mark_for(message) : 0;
    in->next = message->offset + 1;
    in->last_live = message->payload ? message->offset : in->last_live;
    rd_kafka_message_destroy(message);
    return true;
}

static bool pass_on_if_live(cm_pending *pending, rd_kafka_message_t *message, cm_error *err) {
    if (*mark_of(pending, message) == mark_for(message))
        pending->batch[pending->batch_count++] = message;
    else
        rd_kafka_message_destroy(message);
    return pending->batch_count < CM_PENDING_BATCH || flush_batch(pending, true, err);
}

static size_t assign(cm_pending *pending) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    for (size_t i = 0; i < pending->partitions.count; i++) {
        partition *each = &pending->partitions.items[i];
        if ((each->is_being_read = each->from < each->to))
            rd_kafka_topic_partition_list_add(list, pending->topic, (int32_t)i)->offset =
                each->from ? each->from : RD_KAFKA_OFFSET_BEGINNING;
    }
    size_t count = (size_t)list->cnt;
    rd_kafka_assign(pending->client, list);
    rd_kafka_topic_partition_list_destroy(list);
    return count;
}

static bool read_pass(cm_pending *pending, record_reader *take, cm_error *err) {
    bool ok = true;
    int64_t heard_at = cm_clock_ms();
    for (size_t open = assign(pending); open && ok && !cm_stop_is_requested();) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(pending->client, POLL_MS);
        bool is_end = message && message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
        if (!message || (message->err && !is_end)) {
            cm_kafka_wake_fetchers(pending->client);
            ok = cm_clock_ms() - heard_at < PATIENCE_MS ||
                 cm_fail(err, CM_UNAVAILABLE, "cannot read %s: Kafka does not answer",
                         pending->topic);
        } else {
            partition *in = &pending->partitions.items[message->partition];
            bool is_wanted = in->is_being_read && !is_end && message->offset < in->to;
            if (in->is_being_read && (is_end || message->offset + 1 >= in->to)) {
                in->is_being_read = false;
                open--;
            }
            if (is_wanted) {
                ok = take(pending, message, err);
                message = NULL;
            }
            heard_at = cm_clock_ms();
        }
        if (message)
            rd_kafka_message_destroy(message);
    }
    rd_kafka_assign(pending->client, NULL);
    return ok;
}

bool cm_pending_sweep(cm_pending *pending, bool only_new, cm_pending_sink sink, void *context,
                      cm_error *err) {
    pending->sink = sink;
    pending->context = context;
    if (!find_ends(pending, err) || !read_pass(pending, note_record, err))
        return false;
    for (size_t i = 0; i < pending->partitions.count; i++) {
        partition *each = &pending->partitions.items[i];
        each->from = only_new ? each->from : 0;
        each->to = each->last_live + 1;
    }
    return flush_batch(pending, read_pass(pending, pass_on_if_live, err), err);
}
