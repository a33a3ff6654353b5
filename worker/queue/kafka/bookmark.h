// Offsets mean nothing once their topic has been deleted and made anew. librdkafka 2.0 shows no
// topic ids, and the new topic may already be longer than the old one. So whoever keeps offsets
// keeps a bookmark too: what one message looked like. While it is there, the topic is the same.
// It is a partition's oldest message, because a broker that loses power may lose the newest.
#pragma once

#include "queue/kafka/topic_reader.h"

/** All zero is none. */
typedef struct {
    bool is_set;
    int32_t partition;
    int64_t offset, timestamp_ms;
    uint64_t hash;
} cm_bookmark;

enum { CM_BOOKMARK_CHECK_MS = 5000 }; // How often a reader that runs on should check.

cm_bookmark cm_bookmark_of(const rd_kafka_message_t *message);
bool cm_bookmark_equal(const cm_bookmark *a, const cm_bookmark *b);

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

/** One that is not set, or that retention has passed, moves to the oldest message of its
 *  `partition`. `reader` is for single messages. */
cm_bookmark_state cm_bookmark_check(cm_bookmark *bookmark, cm_topic_reader *reader,
                                    const char *topic);
/** Says that the topic is read from its start. */
void cm_bookmark_log_gone(const char *topic);
