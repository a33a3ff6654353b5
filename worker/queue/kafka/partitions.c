#include "queue/kafka/partitions.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "process/lock.h"
#include "queue/kafka/inflight.h"
#include "queue/kafka/silence.h"

// A worker commits after half of what may be in flight, so it is never more than twice that past
// its last commit.
enum { MOST_SUSPECTS = 2 * CM_INFLIGHT_MESSAGES, MOST_SUSPECT_BYTES = 2 * CM_INFLIGHT_BYTES };
enum { REQUEST_MS = 5000 };

typedef struct {
    bool is_assigned, is_looked_up, has_begun;
    bool is_marked_open, is_stamped; // What the note on the broker says, and that it is like ours.
    bool was_left_open, is_gap_committed;
    bool is_replaced; // Nothing is taken from it until it has been rewound to `position`.
    bool was_sought;  // What the client gives next is the first from `resume` on.
    cm_bookmark bookmark, anchor;
    int64_t heard_at_ms; // 0 until a check is passed.
    // Each of these is negative while it is not known.
    int64_t resume;   // After the last message that was taken.
    int64_t next;     // The same, or the partition's end if that was reached since.
    int64_t position; // After all that the client has given, taken or not.
    int64_t suspects_end, suspect_bytes; // Suspects end at whichever runs out first.
} partition;

struct cm_partitions {
    rd_kafka_t *consumer;
    const char *topic;
    const cm_stamp *stamp;
    cm_counter *expired, *replaced;
    cm_silence silence;
    int64_t warn_at_ms;
    size_t checks;        // They take the partitions in turn.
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
        cm_metrics_counter("Times that a topic was found to be made anew, or cut short.",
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
        *in = (partition){.is_assigned = is_assigned,
                          .bookmark = in->bookmark,
                          .resume = -1,
                          .next = -1,
                          .position = -1};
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
                       (cm_commit_note){.is_closed = !has_suspects(in),
                                        .bookmark = in->bookmark,
                                        .gap = in->next - in->resume});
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
        if (error || each->err)
            continue;
        in->is_looked_up = true;
        if (each->offset < 0)
            continue;
        cm_commit_note note = cm_commit_note_of(each);
        in->is_marked_open = in->was_left_open = !note.is_closed;
        in->is_stamped = *note.stamp.rules && !cm_stamp_differs(partitions->stamp, &note.stamp);
        in->is_gap_committed = note.gap > 0;
        in->resume = each->offset - note.gap;
        in->was_sought = false;
        set_next(partitions, in, each->offset);
        set_bookmark(partitions, in, note.bookmark);
    }
}

void cm_partitions_doubt_all(cm_partitions *partitions) {
    for (size_t i = 0; i < partitions->all.count; i++) {
        partitions->all.items[i].heard_at_ms = 0;
        partitions->all.items[i].was_sought = false;
    }
}

bool cm_partitions_is_surprise(cm_partitions *partitions, const rd_kafka_message_t *message) {
    const partition *in = find_assigned(partitions, message->partition);
    if (!in)
        return false;
    return cm_silence_has_passed(&partitions->silence, in->heard_at_ms, cm_clock_ms()) ||
           message->offset < in->next;
}

// Returns whether the bookmark holds. If it is gone, the partition waits to be rewound.
static bool check_bookmark(cm_partitions *partitions, int32_t number, cm_topic_reader *reader) {
    partition *in = &partitions->all.items[number];
    if (!in->is_looked_up || in->is_replaced)
        return false;
    if (!in->bookmark.is_set && in->next <= 0)
        return true;
    cm_bookmark bookmark = in->bookmark;
    bookmark.partition = number;
    cm_bookmark_state state = cm_bookmark_check(&bookmark, reader, partitions->topic);
    set_bookmark(partitions, in, bookmark);
    if (state == CM_BOOKMARK_HOLDS)
        return true;
    in->heard_at_ms = 0;
    size_t count;
    cm_offset_range range;
    cm_error err;
    // A new topic may have fewer partitions, and the group then takes the rest away.
    if (state == CM_BOOKMARK_IS_GONE &&
        cm_topic_reader_count_partitions(reader, partitions->topic, &count, &err) &&
        (size_t)number < count &&
        cm_topic_reader_find_range(reader, partitions->topic, number, &range, &err)) {
        in->is_replaced = true;
        in->position = range.start;
    }
    return false;
}

static bool check_from_anchor(cm_partitions *partitions, int32_t number, cm_topic_reader *reader) {
    partition *in = &partitions->all.items[number];
    set_bookmark(partitions, in,
                 cm_bookmark_choose(&in->anchor, in->bookmark, reader, partitions->topic));
    return check_bookmark(partitions, number, reader);
}

static bool seek(cm_partitions *partitions, int32_t number, int64_t offset) {
    CM_AUTO(cm_kafka_offsets) list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, partitions->topic, number)->offset = offset;
    rd_kafka_error_t *error = rd_kafka_seek_partitions(partitions->consumer, list, REQUEST_MS);
    bool ok = !error && !list->elems->err;
    rd_kafka_error_destroy(error);
    return ok;
}

// If it fails, the next check finds the messages that were not taken in the gap.
static void seek_back(cm_partitions *partitions, int32_t number) {
    partition *in = &partitions->all.items[number];
    int64_t log_start = -1, log_end = -1;
    rd_kafka_get_watermark_offsets(partitions->consumer, partitions->topic, number, &log_start,
                                   &log_end);
    in->heard_at_ms = 0;
    in->was_sought = seek(partitions, number, CM_MAX(in->resume, log_start));
    if (in->was_sought)
        in->position = in->resume;
}

// A new topic replaces every partition, and some may have no message to show it by.
static void check_the_others(cm_partitions *partitions, cm_topic_reader *reader) {
    for (size_t i = 0; i < partitions->all.count; i++)
        check_from_anchor(partitions, (int32_t)i, reader);
}

static bool has_passed_nothing(cm_partitions *partitions, int32_t number, int64_t offset,
                               cm_topic_reader *reader) {
    const partition *in = &partitions->all.items[number];
    return in->was_sought || cm_bookmark_is_gap_empty(reader, partitions->topic, number,
                                                      (cm_offset_range){in->resume, offset});
}

bool cm_partitions_admit(cm_partitions *partitions, const rd_kafka_message_t *message,
                         cm_topic_reader *reader) {
    int32_t number = message->partition;
    partition *in = &partitions->all.items[number];
    if (in->is_replaced)
        return false;
    if (in->resume < 0)
        in->resume = message->offset;
    if (!in->is_looked_up)
        look_up_commits(partitions);
    in->position = message->offset + !message->err;
    bool had_bookmark = in->bookmark.is_set, holds = check_bookmark(partitions, number, reader);
    if (holds && had_bookmark)
        cm_silence_clear(&partitions->silence, in->heard_at_ms);
    if (holds && has_passed_nothing(partitions, number, message->offset, reader))
        return true;
    if (in->is_replaced) {
        check_the_others(partitions, reader);
        return false;
    }
    if (!holds)
        cm_bookmark_await_retry(partitions->topic, &partitions->warn_at_ms);
    seek_back(partitions, number);
    return false;
}

void cm_partitions_check_next(cm_partitions *partitions, cm_topic_reader *reader) {
    for (size_t i = 0; i < partitions->all.count; i++) {
        int32_t number = (int32_t)(partitions->checks++ % partitions->all.count);
        const partition *in = &partitions->all.items[number];
        if (!in->is_assigned || in->is_replaced || CM_MAX(in->next, in->position) <= 0)
            continue;
        bool holds = check_from_anchor(partitions, number, reader);
        if (in->is_replaced)
            check_the_others(partitions, reader);
        else if (!in->is_looked_up ||
                 (holds && !has_passed_nothing(partitions, number, in->position, reader)))
            seek_back(partitions, number);
        return;
    }
}

// If it fails, the next commit of any kind carries the note.
static void commit_note(cm_partitions *partitions, partition *in, const rd_kafka_message_t *message,
                        bool is_open) {
    CM_AUTO(cm_kafka_offsets) offsets = rd_kafka_topic_partition_list_new(1);
    int64_t gap = message->err ? message->offset - in->resume : 0;
    add_offset(partitions, offsets, message->partition, message->offset,
               (cm_commit_note){.is_closed = !is_open, .bookmark = in->bookmark, .gap = gap});
    (void)commit(partitions, offsets);
    in->is_marked_open = is_open;
    in->is_stamped = true;
    in->is_gap_committed = gap > 0;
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
    if (!is_end)
        set_bookmark(partitions, in, cm_bookmark_of(message));
    if (!in->anchor.is_set)
        in->anchor = in->bookmark;
    in->position = message->offset + !is_end;
    in->resume = is_end ? CM_MIN(in->resume, in->position) : in->position;
    in->heard_at_ms = partitions->silence.heard_at_ms = cm_clock_ms();
    in->was_sought = false;
    if (!in->has_begun || message->offset != in->next)
        note_jump(partitions, in, message);
    // The message may lie in a committed gap, and a transaction that is tried again would skip it.
    if (!in->is_stamped || (!is_end && (!in->is_marked_open || in->is_gap_committed)))
        commit_note(partitions, in, message, !is_end || in->is_marked_open);
    bool is_suspect = !is_end && message->offset < in->suspects_end && in->suspect_bytes > 0;
    in->suspect_bytes -= is_suspect ? (int64_t)message->len : 0;
    set_next(partitions, in, in->position);
    return is_suspect;
}

cm_kafka_offsets *cm_partitions_replaced(const cm_partitions *partitions) {
    cm_kafka_offsets *list = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < partitions->all.count; i++)
        if (partitions->all.items[i].is_replaced)
            rd_kafka_topic_partition_list_add(list, partitions->topic, (int32_t)i)->offset =
                partitions->all.items[i].position;
    return list;
}

void cm_partitions_rewind(cm_partitions *partitions, const cm_kafka_offsets *list) {
    // The old offsets must go first: a transaction that is tried again trusts what is committed.
    CM_AUTO(cm_kafka_offsets) starts = rd_kafka_topic_partition_list_new(list->cnt);
    for (int i = 0; i < list->cnt; i++)
        add_offset(partitions, starts, list->elems[i].partition, list->elems[i].offset,
                   (cm_commit_note){.is_closed = true});
    if (commit(partitions, starts))
        return;
    bool has_rewound = false;
    for (int i = 0; i < list->cnt; i++) {
        int64_t start = list->elems[i].offset;
        if (!seek(partitions, list->elems[i].partition, start))
            continue;
        CM_LOCK(&partitions->lock);
        partitions->all.items[list->elems[i].partition] = (partition){.is_assigned = true,
                                                                      .is_looked_up = true,
                                                                      .is_stamped = true,
                                                                      .was_sought = true,
                                                                      .resume = start,
                                                                      .next = start,
                                                                      .position = start};
        has_rewound = true;
    }
    if (!has_rewound)
        return;
    ++*partitions->replaced;
    cm_bookmark_log_gone(partitions->topic);
}

bool cm_partitions_expect_more(const cm_partitions *partitions) {
    for (size_t i = 0; i < partitions->all.count; i++) {
        const partition *in = &partitions->all.items[i];
        if (in->is_assigned && (!in->has_begun || in->is_replaced || in->was_sought))
            return true;
    }
    return false;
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
