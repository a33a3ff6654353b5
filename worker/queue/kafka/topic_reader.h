// Reads partitions from chosen offsets. It joins no consumer group, so it needs no right to one.
// For one thread at a time.
#pragma once

#include "queue/kafka/client.h"

typedef struct cm_topic_reader cm_topic_reader;

typedef enum {
    CM_READ_COMMITTED,      // Many messages, without those of aborted transactions.
    CM_READ_SINGLE_MESSAGE, // As little as it can, whatever became of its transaction.
    CM_READ_GROUP_NOTES,    // No messages, but the workers' offsets, with no wait for transactions.
} cm_reading;

cm_topic_reader *cm_topic_reader_create(const cm_kafka *kafka, cm_reading reading, cm_error *err);
/** Its messages must have been destroyed. */
void cm_topic_reader_destroy(cm_topic_reader *reader);
CM_DEFINE_DROP(cm_topic_reader)

rd_kafka_t *cm_topic_reader_client(cm_topic_reader *reader);

/** The offsets from `start` up to, but not including, `end`. */
typedef struct {
    int64_t start, end;
} cm_offset_range;

typedef CM_VEC(cm_offset_range) cm_offset_ranges;

bool cm_topic_reader_count_partitions(cm_topic_reader *reader, const char *topic, size_t *count,
                                      cm_error *err);
/** What a partition holds now. */
bool cm_topic_reader_find_range(cm_topic_reader *reader, const char *topic, int32_t partition,
                                cm_offset_range *range, cm_error *err);
/** The same for every partition. The caller frees `items`, also after a failure. */
bool cm_topic_reader_find_ranges(cm_topic_reader *reader, const char *topic,
                                 cm_offset_ranges *ranges, cm_error *err);

/** Adds a partition to those that are being read. */
void cm_topic_reader_start(cm_topic_reader *reader, const char *topic, int32_t partition,
                           int64_t offset);
/** A message, a partition's end or an error, which the caller destroys; or NULL. */
rd_kafka_message_t *cm_topic_reader_poll(cm_topic_reader *reader, int timeout_ms);
/** Whether a connection to a broker has failed since the last call. */
bool cm_topic_reader_was_disconnected(cm_topic_reader *reader);
/** Stops every partition. */
void cm_topic_reader_stop(cm_topic_reader *reader);

/** The messages last only for the call. */
typedef bool cm_message_sink(rd_kafka_message_t *const *messages, size_t count, void *context,
                             cm_error *err);

/** Passes on the messages in each partition's range, in batches. It ends early if it is
 *  told to stop. */
bool cm_topic_reader_read(cm_topic_reader *reader, const char *topic,
                          const cm_offset_ranges *ranges, cm_message_sink *sink, void *context,
                          cm_error *err);
