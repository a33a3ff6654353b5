#include "queue/kafka/partitions.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/metrics.h"
#include "process/lock.h"
#include "queue/kafka/inflight.h"

// A worker commits after half of what may be in flight, so it is never more than twice that past
// its last commit.
enum { MOST_SUSPECTS = 2 * CM_INFLIGHT_MESSAGES, MOST_SUSPECT_BYTES = 2 * CM_INFLIGHT_BYTES };
enum { REQUEST_MS = 5000 };

typedef struct {
    bool is_assigned, is_looked_up, has_begun;
    bool is_marked_open, is_stamped; // What the note on the broker says, and that it is like ours.
    bool was_left_open;
    cm_bookmark bookmark; // From the topic that `next` counts in. It may be another partition's.
    int64_t next;         // Negative while it is not known.
    int64_t suspects_end, suspect_bytes; // Suspects end at whichever runs out first.
} partition;

struct cm_partitions {
    rd_kafka_t *consumer;
    const char *topic;
    const cm_stamp *stamp;
    cm_counter *expired, *replaced;
    pthread_mutex_t lock; // For the array, `is_assigned`, `bookmark` and `next`.
    CM_VEC(partition) all;
};

cm_partitions *cm_partitions_create(rd_kafka_t *consumer, const char *topic,
                                    const cm_stamp *stamp) {
    cm_partitions *partitions = cm_alloc(1, sizeof *partitions);
    partitions->consumer = consumer;
    partitions->topic = topic;
    partitions->expired = cm_metrics_counter("Messages that Kafka deleted before they were read.",
                                             "crashmill_expired_total{topic=\"%s\"}", topic);
    partitions->replaced =
        cm_metrics_counter("Times that a topic was found to be deleted and made anew.",
                           "crashmill_topic_replaced_total{topic=\"%s\"}", topic);
    partitions->stamp = stamp;
    pthread_mutex_init(&partitions->lock, NULL);
    return partitions;
}

void cm_partitions_destroy(cm_partitions *partitions) {
    if (!partitions)
        return;
    free(partitions->all.items);
    free(partitions);
}

static void reset(cm_partitions *partitions, const cm_kafka_offsets *list, bool is_assigned) {
    CM_LOCK(&partitions->lock);
    for (int i = 0; i < list->cnt; i++) {
        size_t number = (size_t)list->elems[i].partition;
        while (partitions->all.count <= number)
            CM_VEC_PUSH(&partitions->all, (partition){.next = -1});
        // Kafka deletes a topic's offsets with it, so only this bookmark may be left to tell.
        partition *in = &partitions->all.items[number];
        *in = (partition){.is_assigned = is_assigned, .bookmark = in->bookmark, .next = -1};
    }
}

void cm_partitions_add(cm_partitions *partitions, const cm_kafka_offsets *list) {
    reset(partitions, list, true);
}

void cm_partitions_remove(cm_partitions *partitions, const cm_kafka_offsets *list) {
    reset(partitions, list, false);
}

static void set_next(cm_partitions *partitions, partition *in, int64_t next) {
    CM_LOCK(&partitions->lock);
    in->next = next;
}

static void set_bookmark(cm_partitions *partitions, partition *in, cm_bookmark bookmark) {
    CM_LOCK(&partitions->lock);
    in->bookmark = bookmark;
}

static partition *find_assigned(cm_partitions *partitions, int32_t number) {
    bool is_assigned =
        (size_t)number < partitions->all.count && partitions->all.items[number].is_assigned;
    return is_assigned ? &partitions->all.items[number] : NULL;
}

static void add_offset(cm_partitions *partitions, cm_kafka_offsets *offsets, int32_t number,
                       int64_t offset, cm_commit_note note) {
    rd_kafka_topic_partition_t *added =
        rd_kafka_topic_partition_list_add(offsets, partitions->topic, number);
    added->offset = offset;
    note.stamp = *partitions->stamp;
    cm_commit_note_attach(&note, added);
}

void cm_partitions_attach_notes(cm_partitions *partitions, cm_kafka_offsets *offsets) {
    CM_LOCK(&partitions->lock);
    for (int i = 0; i < offsets->cnt; i++) {
        cm_commit_note note = {.stamp = *partitions->stamp};
        note.bookmark = partitions->all.items[offsets->elems[i].partition].bookmark;
        cm_commit_note_attach(&note, &offsets->elems[i]);
    }
}

static rd_kafka_resp_err_t commit(cm_partitions *partitions, const cm_kafka_offsets *offsets) {
    return offsets->cnt ? rd_kafka_commit(partitions->consumer, offsets, 0) : 0;
}

static bool has_suspects(const partition *in) {
    if (!in->has_begun)
        return in->was_left_open;
    return in->next < in->suspects_end && in->suspect_bytes > 0;
}

rd_kafka_resp_err_t cm_partitions_close(cm_partitions *partitions, const cm_kafka_offsets *list) {
    CM_AUTO(cm_kafka_offsets) offsets = rd_kafka_topic_partition_list_new(list->cnt);
    for (int i = 0; i < list->cnt; i++) {
        const partition *in = find_assigned(partitions, list->elems[i].partition);
        if (in && in->is_marked_open && in->has_begun)
            add_offset(partitions, offsets, list->elems[i].partition, in->next,
                       (cm_commit_note){.is_closed = !has_suspects(in), .bookmark = in->bookmark});
    }
    return commit(partitions, offsets);
}

// Asking at the assignment could mean waiting for a dead worker's transaction. Once anything has
// been fetched, that is over.
static void look_up_commits(cm_partitions *partitions) {
    CM_AUTO(cm_kafka_offsets) list = rd_kafka_topic_partition_list_new(1);
    for (size_t i = 0; i < partitions->all.count; i++)
        if (partitions->all.items[i].is_assigned && !partitions->all.items[i].is_looked_up)
            rd_kafka_topic_partition_list_add(list, partitions->topic, (int32_t)i);
    rd_kafka_resp_err_t error = rd_kafka_committed(partitions->consumer, list, REQUEST_MS);
    for (const rd_kafka_topic_partition_t *each = list->elems; each < list->elems + list->cnt;
         each++) {
        partition *in = &partitions->all.items[each->partition];
        bool is_known = !error && !each->err;
        bool has_commit = is_known && each->offset >= 0;
        cm_commit_note note = cm_commit_note_of(each);
        in->is_looked_up = true;
        in->is_marked_open = has_commit && !note.is_closed;
        in->is_stamped =
            has_commit && *note.stamp.rules && !cm_stamp_differs(partitions->stamp, &note.stamp);
        in->was_left_open = in->is_marked_open || !is_known;
        set_next(partitions, in, is_known ? each->offset : -1);
        if (has_commit || !is_known)
            set_bookmark(partitions, in, note.bookmark);
    }
}

bool cm_partitions_is_surprise(cm_partitions *partitions, const rd_kafka_message_t *message) {
    const partition *in = find_assigned(partitions, message->partition);
    if (!in || in->is_looked_up)
        return in && message->offset < in->next;
    look_up_commits(partitions);
    return true;
}

// If it fails, the next commit of any kind carries the note.
static void commit_note(cm_partitions *partitions, partition *in, const rd_kafka_message_t *message,
                        bool is_open) {
    CM_AUTO(cm_kafka_offsets) offsets = rd_kafka_topic_partition_list_new(1);
    add_offset(partitions, offsets, message->partition, message->offset,
               (cm_commit_note){.is_closed = !is_open, .bookmark = in->bookmark});
    (void)commit(partitions, offsets);
    in->is_marked_open = is_open;
    in->is_stamped = true;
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
        commit_note(partitions, in, message, true);
    if (in->was_left_open && !message->err) {
        in->suspects_end =
            CM_MIN(CM_MAX(log_end, message->offset + 1), message->offset + MOST_SUSPECTS);
        in->suspect_bytes = MOST_SUSPECT_BYTES;
    }
}

bool cm_partitions_note(cm_partitions *partitions, const rd_kafka_message_t *message) {
    partition *in = find_assigned(partitions, message->partition);
    if (!in)
        return false;
    bool is_end = message->err != RD_KAFKA_RESP_ERR_NO_ERROR;
    if (!is_end && !in->bookmark.is_set)
        set_bookmark(partitions, in, cm_bookmark_of(message));
    if (!in->has_begun || message->offset != in->next)
        note_jump(partitions, in, message);
    if (!in->is_stamped || (!is_end && !in->is_marked_open))
        commit_note(partitions, in, message, !is_end || in->is_marked_open);
    bool is_suspect = !is_end && message->offset < in->suspects_end && in->suspect_bytes > 0;
    in->suspect_bytes -= is_suspect ? (int64_t)message->len : 0;
    set_next(partitions, in, message->offset + !is_end);
    return is_suspect;
}

// Partitions come to share one bookmark, which is then checked once.
cm_kafka_offsets *cm_partitions_find_replaced(cm_partitions *partitions, cm_topic_reader *reader) {
    cm_kafka_offsets *replaced = rd_kafka_topic_partition_list_new(1);
    cm_bookmark checked = {0}, holding = {0};
    cm_bookmark_state state = CM_BOOKMARK_HOLDS;
    for (size_t i = 0; i < partitions->all.count && state != CM_BOOKMARK_NO_ANSWER; i++) {
        const partition *in = &partitions->all.items[i];
        cm_bookmark bookmark = in->bookmark;
        if (!in->is_looked_up || (!bookmark.is_set && (in->next <= 0 || holding.is_set)))
            continue;
        if (!bookmark.is_set)
            bookmark.partition = (int32_t)i;
        if (!cm_bookmark_equal(&bookmark, &checked) || !bookmark.is_set) {
            checked = bookmark;
            state = cm_bookmark_check(&bookmark, reader, partitions->topic);
            holding = holding.is_set || state != CM_BOOKMARK_HOLDS ? holding : bookmark;
        }
        if (state == CM_BOOKMARK_IS_GONE)
            rd_kafka_topic_partition_list_add(replaced, partitions->topic, (int32_t)i)->offset = 0;
    }
    if (state == CM_BOOKMARK_HOLDS && !replaced->cnt && holding.is_set)
        for (size_t i = 0; i < partitions->all.count; i++)
            if (partitions->all.items[i].is_looked_up)
                set_bookmark(partitions, &partitions->all.items[i], holding);
    size_t count; // The new topic may have fewer, and the group then takes the rest away.
    if (replaced->cnt &&
        cm_topic_reader_count_partitions(reader, partitions->topic, &count, &(cm_error){0}))
        while (replaced->cnt && (size_t)replaced->elems[replaced->cnt - 1].partition >= count)
            rd_kafka_topic_partition_list_del_by_idx(replaced, replaced->cnt - 1);
    return replaced;
}

bool cm_partitions_rewind(cm_partitions *partitions, const cm_kafka_offsets *list) {
    // The old offsets must go first: a transaction that is tried again trusts what is committed.
    CM_AUTO(cm_kafka_offsets) starts = rd_kafka_topic_partition_list_new(list->cnt);
    for (int i = 0; i < list->cnt; i++)
        add_offset(partitions, starts, list->elems[i].partition, 0,
                   (cm_commit_note){.is_closed = true});
    if (commit(partitions, starts))
        return false;
    rd_kafka_error_destroy(rd_kafka_seek_partitions(partitions->consumer, starts, REQUEST_MS));
    CM_LOCK(&partitions->lock);
    for (int i = 0; i < starts->cnt; i++) // One that could not seek is found again.
        if (!starts->elems[i].err)
            partitions->all.items[starts->elems[i].partition] =
                (partition){.is_assigned = true, .is_looked_up = true, .is_stamped = true};
    ++*partitions->replaced;
    cm_bookmark_log_gone(partitions->topic);
    return true;
}

bool cm_partitions_have_begun(const cm_partitions *partitions) {
    for (size_t i = 0; i < partitions->all.count; i++)
        if (partitions->all.items[i].is_assigned && !partitions->all.items[i].has_begun)
            return false;
    return true;
}

cm_kafka_offsets *cm_partitions_positions(cm_partitions *partitions) {
    cm_kafka_offsets *list = rd_kafka_topic_partition_list_new(1);
    CM_LOCK(&partitions->lock);
    for (size_t i = 0; i < partitions->all.count; i++)
        if (partitions->all.items[i].next >= 0)
            rd_kafka_topic_partition_list_add(list, partitions->topic, (int32_t)i)->offset =
                partitions->all.items[i].next;
    return list;
}
