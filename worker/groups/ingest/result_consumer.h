// The committed results on the two output topics. It joins no consumer group: its offsets are kept
// in the database. One thread may take messages while another counts them.
#pragma once

#include "groups/db/db.h"
#include "queue/kafka/bookmark.h"

typedef struct cm_feed cm_feed;

/** Borrows `db`. With `patience_ms` of 0 it waits for Kafka until the process is told to stop. */
cm_feed *cm_feed_create(const cm_arguments *args, cm_db *db, bool from_start, int64_t timeout_ms,
                        cm_error *err);
/** Its messages must have been destroyed. */
void cm_feed_destroy(cm_feed *feed);
CM_DEFINE_DROP(cm_feed)

/** Which topics the messages come from. One that is deleted and made anew is another topic. */
typedef struct {
    cm_bookmark bookmarks[2];
    unsigned times_replaced[2];
} cm_feed_origin;

/** Now and then, it looks for new partitions and for a topic that was made anew. */
void cm_feed_check(cm_feed *feed);
/** Of the messages since the last check. */
cm_feed_origin cm_feed_origin_of(const cm_feed *feed);
/** Waits a moment for a message. `message` is then NULL, or the caller's to destroy. */
bool cm_feed_next(cm_feed *feed, rd_kafka_message_t **message, cm_error *err);
/** Whether each partition's last word was that it has no more. */
bool cm_feed_is_drained(const cm_feed *feed);
/** Whether each partition has been at its end since this last returned true. */
bool cm_feed_has_caught_up(cm_feed *feed);

// The rest is for the thread that uses the database.

/** Call it before counting the messages that it describes. */
void cm_feed_note_origin(cm_feed *feed, const cm_feed_origin *origin);
void cm_feed_note_counted(cm_feed *feed, const rd_kafka_message_t *message);
/** Writes how far it has been counted into the open transaction. */
void cm_feed_save(cm_feed *feed);
