// What a worker writes in the metadata of a committed offset, for the partition's next owner and
// for the other processes. It needs no disk, and they may be on any machine.
#pragma once

#include "queue/kafka/bookmark.h"
#include "queue/stamp.h"

typedef struct {
    bool is_closed; // The partition was left in good order, with no message in hand.
    cm_stamp stamp;
    cm_bookmark bookmark;
    int64_t gap; // So many offsets before the committed one were passed, and gave no message.
} cm_commit_note;

void cm_commit_note_attach(const cm_commit_note *note, rd_kafka_topic_partition_t *offset);
/** What the metadata lacks stays zero. */
cm_commit_note cm_commit_note_of(const rd_kafka_topic_partition_t *offset);

/** Gives the stamp of a worker of the group that differs from `own`, or else an unknown one. Fails
 *  if Kafka does not say. `reader` is for the group's notes. */
bool cm_commit_notes_find_other_stamp(cm_topic_reader *reader, const char *topic,
                                      const cm_stamp *own, cm_stamp *other);
