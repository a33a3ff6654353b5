// What a consumer knows of each partition that it is assigned: how far it has read, what retention
// took from it, and whether the last owner left in good order.
//
// Leaving in good order is written in the metadata of the committed offset, so it needs no disk.
#pragma once

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

typedef struct cm_partitions cm_partitions;

/** Borrows both. Only the thread that polls may call what follows, unless it says otherwise. */
cm_partitions *cm_partitions_create(rd_kafka_t *consumer, const char *topic);
void cm_partitions_destroy(cm_partitions *partitions);

void cm_partitions_add(cm_partitions *partitions, const rd_kafka_topic_partition_list_t *list);
void cm_partitions_remove(cm_partitions *partitions, const rd_kafka_topic_partition_list_t *list);
/** Commits all that was read from them, and says that they were left in good order. */
rd_kafka_resp_err_t cm_partitions_close(cm_partitions *partitions,
                                        const rd_kafka_topic_partition_list_t *list);

/** Takes note of a message, or of a partition's end, before any work on it. Returns whether it is a
 *  suspect: a message that a worker may have had in hand when it died. */
bool cm_partitions_note(cm_partitions *partitions, const rd_kafka_message_t *message);

/** Whether each has given a message or its end. */
bool cm_partitions_have_begun(const cm_partitions *partitions);

/** The next offset to read in each partition where that is known. The caller owns the list. Any
 *  thread may call. */
rd_kafka_topic_partition_list_t *cm_partitions_positions(cm_partitions *partitions);
