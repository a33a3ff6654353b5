// An offset means nothing once its topic has been made anew, or its broker has lost the newest
// messages in a power cut: others may lie there by now. librdkafka 2.0 shows neither topic ids nor
// leader epochs. So whoever keeps an offset keeps a bookmark too: what the last message that it
// read looked like. While that is there, the offset is good.
#pragma once

#include "queue/kafka/topic_reader.h"

/** All zero is none. */
typedef struct {
    bool is_set;
    int32_t partition;
    int64_t offset, timestamp_ms;
    uint64_t hash;
} cm_bookmark;

enum { CM_BOOKMARK_CHECK_MS = 5000 }; // A reader that runs on checks some partition this often.

cm_bookmark cm_bookmark_of(const rd_kafka_message_t *message);

/** One word, or empty for none. */
typedef struct {
    char text[64];
} cm_bookmark_text;

cm_bookmark_text cm_bookmark_to_text(const cm_bookmark *bookmark);
/** Any other text gives none. */
cm_bookmark cm_bookmark_parse(cm_str text);

typedef enum {
    CM_BOOKMARK_HOLDS, // Also if there is none, or retention has taken its message.
    CM_BOOKMARK_IS_GONE,
    CM_BOOKMARK_NO_ANSWER,
} cm_bookmark_state;

/** One that is not set moves to the oldest message of its `partition`. `reader` is for single
 *  messages. */
cm_bookmark_state cm_bookmark_check(cm_bookmark *bookmark, cm_topic_reader *reader,
                                    const char *topic);
/** A topic may be replaced too quickly for a silence, and `newest` is then of the new one. So each
 *  routine check starts with an `anchor`: the bookmark of the check before. If that is gone, it is
 *  returned for the check to find so. Otherwise `newest` is, and becomes the anchor. */
cm_bookmark cm_bookmark_choose(cm_bookmark *anchor, cm_bookmark newest, cm_topic_reader *reader,
                               const char *topic);
/** Whether these offsets surely hold no message. A bookmark says nothing of those that a reader
 *  passed after it, such as transaction markers: a power cut may have given them to new messages.
 */
bool cm_bookmark_is_gap_empty(cm_topic_reader *reader, const char *topic, int32_t partition,
                              cm_offset_range gap);
/** Waits a moment after a check that got no answer, and now and then says why. */
void cm_bookmark_await_retry(const char *topic, int64_t *warn_at_ms);
/** Says that the topic is read from its start. */
void cm_bookmark_log_gone(const char *topic);
