#include "queue/kafka/pending.h"

#include "base/log.h"
#include "queue/kafka/bookmark.h"
#include "queue/kafka/pending_index.h"

const int32_t cm_recovery_partition = 0;

typedef struct {
    int64_t indexed_end; // The first offset that the index has not seen.
    int64_t swept_end;   // The first offset that no sink has taken.
    int64_t reports_end; // No record from here on holds a report.
} partition;

struct cm_pending {
    cm_topic_reader *reader, *checker;
    const char *topic;
    cm_bookmark bookmark;
    CM_VEC(partition) partitions;
    cm_offset_ranges ranges;
    cm_pending_index index;
    cm_message_sink *sink;
    void *context;
};

cm_pending *cm_pending_create(const cm_arguments *args, const char *topic, cm_error *err) {
    cm_pending *pending = cm_alloc(1, sizeof *pending);
    pending->topic = topic;
    pending->reader = cm_topic_reader_create(args, CM_READ_COMMITTED, err);
    if (pending->reader)
        pending->checker = cm_topic_reader_create(args, CM_READ_SINGLE_MESSAGE, err);
    if (pending->checker)
        return pending;
    cm_pending_destroy(pending);
    return NULL;
}

void cm_pending_destroy(cm_pending *pending) {
    if (!pending)
        return;
    cm_topic_reader_destroy(pending->reader);
    cm_topic_reader_destroy(pending->checker);
    free(pending->partitions.items);
    free(pending->ranges.items);
    cm_pending_index_deinit(&pending->index);
    free(pending);
}

static bool index_records(rd_kafka_message_t *const *records, size_t count, void *context,
                          cm_error *err) {
    (void)err;
    cm_pending *pending = context;
    for (size_t i = 0; i < count; i++) {
        const rd_kafka_message_t *record = records[i];
        partition *in = &pending->partitions.items[record->partition];
        cm_pending_index_set(&pending->index, record->partition, cm_kafka_key(record),
                             record->payload ? record->offset : CM_PENDING_DELETED);
        in->indexed_end = record->offset + 1;
        if (record->len)
            in->reports_end = record->offset + 1;
    }
    pending->bookmark = cm_bookmark_of(records[count - 1]);
    return true;
}

// Compaction can take the bookmark's record too. Reading all again is then only needless.
static bool start_anew_if_replaced(cm_pending *pending, cm_error *err) {
    cm_bookmark_state state =
        cm_bookmark_check(&pending->bookmark, pending->checker, pending->topic);
    if (state == CM_BOOKMARK_IS_GONE) {
        cm_log(CM_LOG_WARNING, "%s was made anew or compacted, so it is read from its start",
               pending->topic);
        cm_pending_index_deinit(&pending->index);
        pending->partitions.count = 0;
        pending->bookmark = (cm_bookmark){0};
    }
    return state != CM_BOOKMARK_NO_ANSWER ||
           cm_fail(err, CM_UNAVAILABLE, "cannot read %s: Kafka does not answer", pending->topic);
}

bool cm_pending_catch_up(cm_pending *pending, cm_error *err) {
    cm_offset_ranges *ranges = &pending->ranges;
    if (!cm_topic_reader_find_ranges(pending->reader, pending->topic, ranges, err) ||
        !start_anew_if_replaced(pending, err))
        return false;
    while (pending->partitions.count < ranges->count)
        CM_VEC_PUSH(&pending->partitions, (partition){0});
    for (size_t i = 0; i < ranges->count; i++)
        ranges->items[i].start =
            CM_MAX(ranges->items[i].start, pending->partitions.items[i].indexed_end);
    return cm_topic_reader_read(pending->reader, pending->topic, ranges, index_records, pending,
                                err);
}

static bool pass_on_waiting(rd_kafka_message_t *const *records, size_t count, void *context,
                            cm_error *err) {
    cm_pending *pending = context;
    rd_kafka_message_t *waiting[CM_READER_BATCH];
    size_t waiting_count = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t last =
            cm_pending_index_get(&pending->index, records[i]->partition, cm_kafka_key(records[i]));
        if (records[i]->len && records[i]->offset == last)
            waiting[waiting_count++] = records[i];
    }
    if (waiting_count && !pending->sink(waiting, waiting_count, pending->context, err))
        return false;
    for (size_t i = 0; i < count; i++)
        pending->partitions.items[records[i]->partition].swept_end = records[i]->offset + 1;
    return true;
}

bool cm_pending_sweep(cm_pending *pending, cm_message_sink *sink, void *context, cm_error *err) {
    if (!cm_pending_catch_up(pending, err))
        return false;
    pending->sink = sink;
    pending->context = context;
    for (size_t i = 0; i < pending->ranges.count; i++) {
        const partition *in = &pending->partitions.items[i];
        pending->ranges.items[i] = (cm_offset_range){in->swept_end, in->reports_end};
    }
    return cm_topic_reader_read(pending->reader, pending->topic, &pending->ranges, pass_on_waiting,
                                pending, err);
}

void cm_pending_start_over(cm_pending *pending) {
    cm_pending_index_prune(&pending->index);
    for (size_t i = 0; i < pending->partitions.count; i++)
        pending->partitions.items[i].swept_end = 0;
}

void cm_pending_forget(cm_pending *pending, const rd_kafka_message_t *message) {
    cm_pending_index_set(&pending->index, message->partition, cm_kafka_key(message),
                         CM_PENDING_DELETED);
}

// It has no slash, so it is no crash's key.
void cm_recovery_key(const rd_kafka_message_t *rejected, cm_buf *out) {
    cm_bookmark bookmark = cm_bookmark_of(rejected);
    cm_buf_add(out, "recovered:");
    cm_bookmark_write(&bookmark, out);
}

bool cm_pending_is_recovered(cm_pending *pending, const rd_kafka_message_t *rejected) {
    CM_SCOPED(cm_buf) key = {0};
    cm_recovery_key(rejected, &key);
    return cm_pending_index_get(&pending->index, cm_recovery_partition, cm_buf_str(&key)) !=
           CM_PENDING_DELETED;
}

void cm_pending_note_recovered(cm_pending *pending, const rd_kafka_message_t *rejected) {
    CM_SCOPED(cm_buf) key = {0};
    cm_recovery_key(rejected, &key);
    cm_pending_index_set(&pending->index, cm_recovery_partition, cm_buf_str(&key), 0);
}
