#include "kafka/partitions.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/log.h"
#include "base/metrics.h"
#include "kafka/ledger.h"

#define CLOSED "closed"

// A worker commits after half a ledger, so it is never two ledgers past its last commit.
enum { MOST_SUSPECTS = 2 * CM_LEDGER_MESSAGES, MOST_SUSPECT_BYTES = 2 * CM_LEDGER_BYTES };
enum { REQUEST_MS = 5000 };

typedef struct {
    bool is_assigned, is_looked_up, has_begun;
    bool is_marked_open; // What the broker has: a commit that does not say CLOSED.
    bool was_left_open;
    int64_t next;                        // Negative while it is not known.
    int64_t suspects_end, suspect_bytes; // Suspects end at whichever runs out first.
} partition;

struct cm_partitions {
    rd_kafka_t *consumer;
    const char *topic;
    cm_counter *expired;
    pthread_mutex_t lock; // For the array, `is_assigned` and `next`.
    CM_VEC(partition) all;
};

cm_partitions *cm_partitions_create(rd_kafka_t *consumer, const char *topic) {
    cm_partitions *partitions = cm_alloc(1, sizeof *partitions);
    partitions->consumer = consumer;
    partitions->topic = topic;
    partitions->expired = cm_metrics_counter("Messages that Kafka deleted before they were read.",
                                             "crashmill_expired_total{topic=\"%s\"}", topic);
    pthread_mutex_init(&partitions->lock, NULL);
    return partitions;
}

void cm_partitions_destroy(cm_partitions *partitions) {
    if (!partitions)
        return;
    pthread_mutex_destroy(&partitions->lock);
    free(partitions->all.items);
    free(partitions);
}

static void reset(cm_partitions *partitions, const rd_kafka_topic_partition_list_t *list,
                  bool is_assigned) {
    pthread_mutex_lock(&partitions->lock);
    for (int i = 0; i < list->cnt; i++) {
        size_t number = (size_t)list->elems[i].partition;
        while (partitions->all.count <= number)
            CM_VEC_PUSH(&partitions->all, (partition){.next = -1});
        partitions->all.items[number] = (partition){.is_assigned = is_assigned, .next = -1};
    }
    pthread_mutex_unlock(&partitions->lock);
}

void cm_partitions_add(cm_partitions *partitions, const rd_kafka_topic_partition_list_t *list) {
    reset(partitions, list, true);
}

void cm_partitions_remove(cm_partitions *partitions, const rd_kafka_topic_partition_list_t *list) {
    reset(partitions, list, false);
}

static void set_next(cm_partitions *partitions, partition *in, int64_t next) {
    pthread_mutex_lock(&partitions->lock);
    in->next = next;
    pthread_mutex_unlock(&partitions->lock);
}

// Takes the list.
static rd_kafka_resp_err_t commit(cm_partitions *partitions,
                                  rd_kafka_topic_partition_list_t *offsets) {
    rd_kafka_resp_err_t error =
        offsets->cnt ? rd_kafka_commit(partitions->consumer, offsets, 0) : 0;
    rd_kafka_topic_partition_list_destroy(offsets);
    return error;
}

static bool has_suspects(const partition *in) {
    if (!in->has_begun)
        return in->was_left_open;
    return in->next < in->suspects_end && in->suspect_bytes > 0;
}

// Otherwise librdkafka would commit them once more, with no metadata.
static void forget_stored_offsets(cm_partitions *partitions,
                                  const rd_kafka_topic_partition_list_t *list) {
    rd_kafka_topic_partition_list_t *none = rd_kafka_topic_partition_list_copy(list);
    for (int i = 0; i < none->cnt; i++)
        none->elems[i].offset = RD_KAFKA_OFFSET_INVALID;
    rd_kafka_offsets_store(partitions->consumer, none);
    rd_kafka_topic_partition_list_destroy(none);
}

rd_kafka_resp_err_t cm_partitions_close(cm_partitions *partitions,
                                        const rd_kafka_topic_partition_list_t *list) {
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(list->cnt);
    for (int i = 0; i < list->cnt; i++) {
        int32_t number = list->elems[i].partition;
        const partition *in =
            (size_t)number < partitions->all.count ? &partitions->all.items[number] : NULL;
        if (!in || !in->is_marked_open || !in->has_begun)
            continue;
        rd_kafka_topic_partition_t *added =
            rd_kafka_topic_partition_list_add(offsets, partitions->topic, number);
        added->offset = in->next;
        if (!has_suspects(in)) {
            added->metadata = cm_strdup(CLOSED);
            added->metadata_size = strlen(CLOSED);
        }
    }
    forget_stored_offsets(partitions, offsets);
    return commit(partitions, offsets);
}

// Asking at the assignment could mean waiting for a dead worker's transaction. Once anything has
// been fetched, that is over.
static void look_up_commits(cm_partitions *partitions) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    for (size_t i = 0; i < partitions->all.count; i++)
        if (partitions->all.items[i].is_assigned && !partitions->all.items[i].is_looked_up)
            rd_kafka_topic_partition_list_add(list, partitions->topic, (int32_t)i);
    rd_kafka_resp_err_t error = rd_kafka_committed(partitions->consumer, list, REQUEST_MS);
    for (const rd_kafka_topic_partition_t *each = list->elems; each < list->elems + list->cnt;
         each++) {
        partition *in = &partitions->all.items[each->partition];
        bool is_known = !error && !each->err;
        in->is_looked_up = true;
        in->is_marked_open = is_known && each->offset >= 0 &&
                             !cm_str_is((cm_str){each->metadata, each->metadata_size}, CLOSED);
        in->was_left_open = in->is_marked_open || !is_known;
        set_next(partitions, in, is_known ? each->offset : -1);
    }
    rd_kafka_topic_partition_list_destroy(list);
}

static void mark_open(cm_partitions *partitions, partition *in, const rd_kafka_message_t *message) {
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(offsets, partitions->topic, message->partition)->offset =
        message->offset;
    (void)commit(partitions, offsets); // If it fails, the next commit of any kind marks it.
    in->is_marked_open = true;
}

// Transactions and compaction leave gaps too, but those lie above the start of the log.
static int64_t count_expired(cm_partitions *partitions, const partition *in,
                             const rd_kafka_message_t *message, int64_t log_start) {
    int64_t count = in->next < 0 ? 0 : CM_MIN(log_start, message->offset) - in->next;
    if (count <= 0)
        return 0;
    *partitions->expired += (uint64_t)count;
    cm_log(CM_LOG_ERROR,
           "%" PRId64 " messages of %s are lost: Kafka deleted offsets %" PRId64 " to %" PRId64
           " of partition %d before they were read; raise the topic's retention or add workers",
           count, partitions->topic, in->next, in->next + count - 1, message->partition);
    return count;
}

// For a partition's first message, and for any that does not follow the last.
static void note_jump(cm_partitions *partitions, partition *in, const rd_kafka_message_t *message) {
    int64_t log_start = -1, log_end = -1;
    rd_kafka_get_watermark_offsets(partitions->consumer, partitions->topic, message->partition,
                                   &log_start, &log_end);
    bool has_lost = count_expired(partitions, in, message, log_start) > 0;
    if (in->has_begun)
        return;
    in->has_begun = true;
    if (has_lost) // So that no later owner counts them again.
        mark_open(partitions, in, message);
    if (in->was_left_open && !message->err) {
        in->suspects_end =
            CM_MIN(CM_MAX(log_end, message->offset + 1), message->offset + MOST_SUSPECTS);
        in->suspect_bytes = MOST_SUSPECT_BYTES;
    }
}

bool cm_partitions_note(cm_partitions *partitions, const rd_kafka_message_t *message) {
    if ((size_t)message->partition >= partitions->all.count ||
        !partitions->all.items[message->partition].is_assigned)
        return false;
    partition *in = &partitions->all.items[message->partition];
    if (!in->is_looked_up)
        look_up_commits(partitions);
    if (!in->has_begun || message->offset != in->next)
        note_jump(partitions, in, message);
    bool is_end = message->err != RD_KAFKA_RESP_ERR_NO_ERROR;
    if (!is_end && !in->is_marked_open)
        mark_open(partitions, in, message);
    bool is_suspect = !is_end && message->offset < in->suspects_end && in->suspect_bytes > 0;
    in->suspect_bytes -= is_suspect ? (int64_t)message->len : 0;
    set_next(partitions, in, message->offset + !is_end);
    return is_suspect;
}

bool cm_partitions_have_begun(const cm_partitions *partitions) {
    for (size_t i = 0; i < partitions->all.count; i++)
        if (partitions->all.items[i].is_assigned && !partitions->all.items[i].has_begun)
            return false;
    return true;
}

rd_kafka_topic_partition_list_t *cm_partitions_positions(cm_partitions *partitions) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    pthread_mutex_lock(&partitions->lock);
    for (size_t i = 0; i < partitions->all.count; i++)
        if (partitions->all.items[i].next >= 0)
            rd_kafka_topic_partition_list_add(list, partitions->topic, (int32_t)i)->offset =
                partitions->all.items[i].next;
    pthread_mutex_unlock(&partitions->lock);
    return list;
}
