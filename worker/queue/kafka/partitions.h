// What a consumer knows of each partition that it is assigned: how far it has read, what retention
// took from it, whether the last owner left in good order, and whether its topic is still the same.
#pragma once

#include "queue/kafka/commit_note.h"

typedef struct cm_partitions cm_partitions;

/** Borrows all. Only the thread that polls may call what follows, unless it says otherwise. */
cm_partitions *cm_partitions_create(rd_kafka_t *consumer, const char *topic, const cm_stamp *stamp);
void cm_partitions_destroy(cm_partitions *partitions);

void cm_partitions_add(cm_partitions *partitions, const cm_kafka_offsets *list);
void cm_partitions_remove(cm_partitions *partitions, const cm_kafka_offsets *list);
/** Commits all that was read from them, and says that they were left in good order. */
rd_kafka_resp_err_t cm_partitions_close(cm_partitions *partitions, const cm_kafka_offsets *list);
/** Gives offsets that are to be committed their notes. Any thread may call. */
void cm_partitions_attach_notes(cm_partitions *partitions, cm_kafka_offsets *offsets);

/** Makes the next message of each a surprise. */
void cm_partitions_doubt_all(cm_partitions *partitions);
/** Whether a message, or a partition's end, follows an assignment, a silence or a failed check, or
 *  lies before what was read. It must then be admitted before it is noted. */
bool cm_partitions_is_surprise(cm_partitions *partitions, const rd_kafka_message_t *message);
/** Whether Kafka shows that nothing unread lies before a surprise. If not, the caller drops it, and
 *  it comes again in its turn. */
bool cm_partitions_admit(cm_partitions *partitions, const rd_kafka_message_t *message,
                         cm_topic_reader *reader);
/** Takes note of a message, or of a partition's end, before any work on it. Returns whether it is a
 *  suspect: a message that a worker may have had in hand when it died. */
bool cm_partitions_note(cm_partitions *partitions, const rd_kafka_message_t *message);

/** Checks the partition whose turn it is, since no message may come to cause that. */
void cm_partitions_check_next(cm_partitions *partitions, cm_topic_reader *reader);
/** Those whose bookmarks were found to be gone, each with its start. The caller owns the list. */
cm_kafka_offsets *cm_partitions_replaced(const cm_partitions *partitions);
/** Reads them from there. None of their messages may be open. One that fails stays replaced. */
void cm_partitions_rewind(cm_partitions *partitions, const cm_kafka_offsets *list);

/** Whether some partition has yet to give a message or its end, or is to give one again. */
bool cm_partitions_expect_more(const cm_partitions *partitions);

/** The next offset to read in each partition where that is known. The caller owns the list. Any
 *  thread may call. */
cm_kafka_offsets *cm_partitions_positions(cm_partitions *partitions);
