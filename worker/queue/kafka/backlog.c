// A new result goes out in one transaction with the record which says that it did. All backlogs of
// one group and topic share a transactional id, so only the one that connected last can write, and
// it reads the pending topic only after that.
#include "base/clock.h"
#include "base/log.h"
#include "queue/kafka/commit_note.h"
#include "queue/kafka/pending_index.h"
#include "queue/kafka/sides.h"
#include "queue/kafka/topics.h"
#include "queue/kafka/transactor.h"

enum { CONNECT_MS = 30000, CONNECT_TO_READ_MS = 10000 };
enum { TRANSACTIONS_MS = 30000, LOOK_EVERY_MS = 100 };

static const int32_t recovery_partition = 0;

typedef struct {
    cm_backlog backlog;
    cm_kafka kafka;
    cm_topic_reader *reader, *checker;
    cm_transactor *transactor; // NULL if it only reads.
    cm_pending_index index;
    cm_bookmark bookmark;
    cm_offset_ranges ranges;
    cm_kept_report_sink *sink;
    void *context;
} backlog;

static bool note_records(rd_kafka_message_t *const *records, size_t count, void *context,
                         cm_error *err) {
    (void)err;
    backlog *self = context;
    for (size_t i = 0; i < count; i++) {
        cm_message record = cm_kafka_message(records[i]);
        cm_pending_index_note(&self->index, &record);
    }
    self->bookmark = cm_bookmark_of(records[count - 1]);
    return true;
}

// A worker's open transaction hides all that follows it, also the records of an earlier run.
static bool await_open_transactions(backlog *self, const char *topic, cm_error *err) {
    if (!cm_topic_reader_find_ranges(self->checker, topic, &self->ranges, err))
        return false;
    int64_t deadline_ms = cm_clock_ms() + TRANSACTIONS_MS;
    for (size_t i = 0; i < self->ranges.count;) {
        cm_offset_range visible;
        if (!cm_topic_reader_find_range(self->reader, topic, (int32_t)i, &visible, err))
            return false;
        if (visible.end >= self->ranges.items[i].end)
            i++;
        else if (cm_stop_wait(self->kafka.stop, LOOK_EVERY_MS) || cm_clock_ms() > deadline_ms)
            return cm_fail(err, CM_UNAVAILABLE, "a transaction on %s is still open", topic);
    }
    return true;
}

static bool catch_up(backlog *self, cm_error *err) {
    const char *topic = self->kafka.topics[CM_TOPIC_PENDING];
    if (self->transactor && !(cm_transactor_connect(self->transactor, err) &&
                              await_open_transactions(self, topic, err)))
        return false;
    if (!cm_topic_reader_find_ranges(self->reader, topic, &self->ranges, err))
        return false;
    cm_bookmark_state state = self->bookmark.is_set
                                  ? cm_bookmark_check(&self->bookmark, self->checker, topic)
                                  : CM_BOOKMARK_HOLDS;
    if (state == CM_BOOKMARK_NO_ANSWER)
        return cm_fail(err, CM_UNAVAILABLE, "cannot read %s: Kafka does not answer", topic);
    if (state == CM_BOOKMARK_IS_GONE) {
        cm_log(CM_LOG_WARNING, "%s was made anew or compacted, so it is read from its start",
               topic);
        cm_pending_index_deinit(&self->index);
        self->bookmark = (cm_bookmark){0};
    }
    for (size_t i = 0; i < self->ranges.count; i++) {
        int64_t noted_end = cm_pending_index_partition(&self->index, i)->noted_end;
        self->ranges.items[i].start = CM_MAX(self->ranges.items[i].start, noted_end);
    }
    return cm_topic_reader_read(self->reader, topic, &self->ranges, note_records, self, err);
}

static bool give_pending(rd_kafka_message_t *const *records, size_t count, void *context,
                         cm_error *err) {
    backlog *self = context;
    cm_kept_report due[CM_BATCH_MESSAGES];
    size_t due_count = 0;
    for (size_t i = 0; i < count; i++) {
        cm_message record = cm_kafka_message(records[i]);
        cm_str images = cm_images_of_record(records[i]);
        if (cm_pending_index_is_due(&self->index, &record, images))
            due[due_count++] = (cm_kept_report){record, cm_labels_of_record(records[i]), images};
    }
    if (due_count && !self->sink(due, due_count, self->context, err))
        return false;
    for (size_t i = 0; i < count; i++)
        cm_pending_index_partition(&self->index, records[i]->partition)->given_end =
            records[i]->offset + 1;
    return true;
}

static bool read_pending(cm_backlog *side, cm_kept_report_sink *sink, void *context,
                         cm_error *err) {
    backlog *self = (backlog *)side;
    self->sink = sink;
    self->context = context;
    if (!catch_up(self, err))
        return false;
    for (size_t i = 0; i < self->ranges.count; i++) {
        const cm_pending_partition *in = cm_pending_index_partition(&self->index, i);
        self->ranges.items[i] = (cm_offset_range){in->given_end, in->reports_end};
    }
    return cm_topic_reader_read(self->reader, self->kafka.topics[CM_TOPIC_PENDING], &self->ranges,
                                give_pending, self, err);
}

static void rewind_pending(cm_backlog *side, const cm_string_set *images) {
    cm_pending_index_rewind(&((backlog *)side)->index, images);
}

// The rejected topic belongs to its readers, so what is done with is noted on the pending topic.
// The key has no slash, so it is no crash's.
static cm_str recovery_key(const rd_kafka_message_t *rejected, cm_buf *out) {
    cm_bookmark bookmark = cm_bookmark_of(rejected);
    cm_buf_printf(out, "recovered:%s", cm_bookmark_to_text(&bookmark).text);
    return cm_buf_str(out);
}

static bool give_rejected(rd_kafka_message_t *const *messages, size_t count, void *context,
                          cm_error *err) {
    backlog *self = context;
    cm_kept_report due[CM_BATCH_MESSAGES];
    size_t due_count = 0;
    for (size_t i = 0; i < count; i++) {
        CM_SCOPED(cm_buf) key = {0};
        if (!cm_pending_index_has(&self->index, recovery_partition,
                                  recovery_key(messages[i], &key)))
            due[due_count++] = (cm_kept_report){cm_kafka_message(messages[i]),
                                                .labels = cm_labels_of_record(messages[i])};
    }
    return !due_count || self->sink(due, due_count, self->context, err);
}

static bool read_rejected(cm_backlog *side, cm_kept_report_sink *sink, void *context,
                          cm_error *err) {
    backlog *self = (backlog *)side;
    const char *topic = self->kafka.topics[CM_TOPIC_REJECTED];
    self->sink = sink;
    self->context = context;
    return catch_up(self, err) &&
           cm_topic_reader_find_ranges(self->reader, topic, &self->ranges, err) &&
           cm_topic_reader_read(self->reader, topic, &self->ranges, give_rejected, self, err);
}

static size_t result_limit(cm_backlog *side) {
    return cm_transactor_largest_message(((backlog *)side)->transactor);
}

// The record that takes an input off the backlog: a deletion, or the note of a recovery.
static cm_output *create_record(const backlog *self, const cm_message *input) {
    cm_output *record = cm_alloc(1, sizeof *record);
    *record = (cm_output){input, CM_TOPIC_PENDING, input->key, .partition = &input->partition,
                          .is_reference = true};
    if (strcmp(input->topic, self->kafka.topics[CM_TOPIC_PENDING]) != 0) {
        record->key = recovery_key(input->handle, &record->own_key);
        record->value = cm_str_of("");
        record->partition = &recovery_partition;
    }
    return record;
}

static bool settle(cm_backlog *side, const cm_outputs *outputs, cm_error *err) {
    backlog *self = (backlog *)side;
    cm_outputs all = {0};
    // First, so that a report which stays pending comes after its own deletion.
    for (size_t i = 0; i < outputs->count; i++)
        if (outputs->items[i]->topic != CM_TOPIC_PENDING)
            CM_VEC_PUSH(&all, create_record(self, outputs->items[i]->input));
    size_t record_count = all.count;
    for (size_t i = 0; i < outputs->count; i++)
        CM_VEC_PUSH(&all, outputs->items[i]);
    bool ok = !all.count || (cm_transactor_fit(self->transactor, &all, err) &&
                             cm_transactor_publish(self->transactor, &all, NULL, NULL, err));
    for (size_t i = 0; i < record_count; i++) {
        cm_output *record = all.items[i];
        if (ok)
            cm_pending_index_set(&self->index, *record->partition, record->key,
                                 record->value.data != NULL);
        cm_output_destroy(record);
    }
    free((void *)all.items);
    return ok;
}

static void close_backlog(cm_backlog *side) {
    backlog *self = (backlog *)side;
    cm_transactor_destroy(self->transactor);
    cm_topic_reader_destroy(self->reader);
    cm_topic_reader_destroy(self->checker);
    cm_pending_index_deinit(&self->index);
    free(self->ranges.items);
    free(self);
}

static bool connect_backlog(backlog *self, const cm_backlog_config *config, cm_error *err) {
    cm_kafka *kafka = &self->kafka;
    unsigned wanted = CM_TOPIC_BIT(CM_TOPIC_PENDING);
    if (config->stamp)
        wanted |= CM_TOPIC_BIT(CM_TOPIC_GROUPED) | CM_TOPIC_BIT(CM_TOPIC_UNSYMBOLICATED);
    if (config->reads_rejected)
        wanted |= CM_TOPIC_BIT(CM_TOPIC_REJECTED) | CM_TOPIC_BIT(CM_TOPIC_PROFILES);
    if (!cm_topics_prepare(kafka, wanted, config->stamp ? CONNECT_MS : CONNECT_TO_READ_MS, err))
        return false;
    self->reader = cm_topic_reader_create(kafka, CM_READ_COMMITTED, err);
    self->checker =
        self->reader ? cm_topic_reader_create(kafka, CM_READ_SINGLE_MESSAGE, err) : NULL;
    if (!self->checker || !config->stamp)
        return self->checker != NULL;
    self->transactor =
        cm_transactor_create(kafka, kafka->config.group, kafka->topics[CM_TOPIC_PENDING]);
    CM_AUTO(cm_topic_reader) notes = cm_topic_reader_create(kafka, CM_READ_GROUP_NOTES, err);
    if (notes)
        (void)cm_commit_notes_find_other_stamp(notes, kafka->topics[CM_TOPIC_RAW], config->stamp,
                                               &self->backlog.workers_stamp);
    return notes != NULL;
}

cm_backlog *cm_kafka_open_backlog(cm_queue *queue, const cm_backlog_config *config,
                                  const cm_stop *stop, cm_error *err) {
    backlog *self = cm_alloc(1, sizeof *self);
    self->backlog = (cm_backlog){.read_pending = read_pending,
                                 .rewind = rewind_pending,
                                 .read_rejected = read_rejected,
                                 .result_limit = result_limit,
                                 .settle = settle,
                                 .close = close_backlog};
    self->kafka = cm_kafka_of(queue, stop);
    if (connect_backlog(self, config, err))
        return &self->backlog;
    close_backlog(&self->backlog);
    return NULL;
}
