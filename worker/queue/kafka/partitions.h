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

/** Whether a message, or a partition's end, follows an assignment or a silence, or lies before what
 *  was read. Its partition should then be checked before it is noted. */
bool cm_partitions_is_surprise(cm_partitions *partitions, const rd_kafka_message_t *message);
/** Takes note of a message, or of a partition's end, before any work on it. Returns whether it is a
 *  suspect: a message that a worker may have had in hand when it died. */
bool cm_partitions_note(cm_partitions *partitions, const rd_kafka_message_t *message);

/** Those whose bookmarks are gone, each with its start, if that of `first` is, or else of the next
 *  that has one. With a `stop` it insists on an answer. The caller owns the list. */
cm_kafka_offsets *cm_partitions_find_replaced(cm_partitions *partitions, size_t first,
                                              cm_topic_reader *reader, const cm_stop *stop);
/** Reads them from there. None of their messages may be open. */
bool cm_partitions_rewind(cm_partitions *partitions, const cm_kafka_offsets *list);

/** Whether each has given a message or its end. */
bool cm_partitions_have_begun(const cm_partitions *partitions);

/** The next offset to read in each partition where that is known. The caller owns the list. Any
 *  thread may call. */
cm_kafka_offsets *cm_partitions_positions(cm_partitions *partitions);
