#include "queue/kafka/bookmark.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/log.h"

enum { FETCH_MS = 2000 };

cm_bookmark cm_bookmark_of(const rd_kafka_message_t *message) {
    return (cm_bookmark){true, message->partition, message->offset,
                         rd_kafka_message_timestamp(message, NULL),
                         cm_hash_str(cm_kafka_value(message)).low};
}

bool cm_bookmark_equal(const cm_bookmark *a, const cm_bookmark *b) {
    return a->is_set == b->is_set && a->partition == b->partition && a->offset == b->offset &&
           a->timestamp_ms == b->timestamp_ms && a->hash == b->hash;
}

cm_bookmark_text cm_bookmark_to_text(const cm_bookmark *bookmark) {
    cm_bookmark_text word = {0};
    if (bookmark->is_set)
        snprintf(word.text, sizeof word.text, "%x:%" PRIx64 ":%" PRIx64 ":%" PRIx64,
                 bookmark->partition, bookmark->offset, bookmark->timestamp_ms, bookmark->hash);
    return word;
}

cm_bookmark cm_bookmark_parse(cm_str text) {
    uint64_t parts[4];
    for (size_t i = 0; i < CM_COUNT(parts); i++)
        if (!cm_str_to_hex(cm_str_cut(&text, ":"), &parts[i]))
            return (cm_bookmark){0};
    bool is_sound = parts[0] <= INT32_MAX && parts[1] <= INT64_MAX;
    return is_sound ? (cm_bookmark){true, (int32_t)parts[0], (int64_t)parts[1], (int64_t)parts[2],
                                    parts[3]}
                    : (cm_bookmark){0};
}

// Gives the message at the bookmark's place, or the oldest if there is no such place, or none at
// the partition's end. Fails if Kafka does not answer.
static bool fetch(const cm_bookmark *place, cm_topic_reader *reader, const char *topic,
                  cm_bookmark *found) {
    cm_topic_reader_start(reader, topic, place->partition, place->offset);
    rd_kafka_message_t *message = cm_topic_reader_poll(reader, FETCH_MS);
    bool has_answer =
        message && (!message->err || message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF);
    *found = message && !message->err ? cm_bookmark_of(message) : (cm_bookmark){0};
    if (message)
        rd_kafka_message_destroy(message);
    cm_topic_reader_stop(reader);
    return has_answer;
}

cm_bookmark_state cm_bookmark_check(cm_bookmark *bookmark, cm_topic_reader *reader,
                                    const char *topic) {
    size_t partitions;
    cm_offset_range range;
    cm_bookmark found;
    cm_error err;
    if (!cm_topic_reader_count_partitions(reader, topic, &partitions, &err))
        return CM_BOOKMARK_NO_ANSWER;
    if ((size_t)bookmark->partition >= partitions)
        return CM_BOOKMARK_IS_GONE;
    bool has_answer = fetch(bookmark, reader, topic, &found);
    if (found.is_set && cm_bookmark_equal(&found, bookmark))
        return CM_BOOKMARK_HOLDS;
    // Asked last, because retention may take the message at any moment.
    if (!cm_topic_reader_find_range(reader, topic, bookmark->partition, &range, &err))
        return CM_BOOKMARK_NO_ANSWER;
    if (bookmark->is_set && bookmark->offset >= range.start)
        return has_answer || bookmark->offset >= range.end ? CM_BOOKMARK_IS_GONE
                                                           : CM_BOOKMARK_NO_ANSWER;
    if (found.is_set)
        *bookmark = found;
    else if (range.start > 0) // No new topic starts so late, so the place alone tells.
        *bookmark = (cm_bookmark){true, bookmark->partition, .offset = range.start - 1};
    return CM_BOOKMARK_HOLDS;
}

void cm_bookmark_log_gone(const char *topic) {
    cm_log(CM_LOG_ERROR,
           "the topic %s was deleted and made anew, so it is read from its start; what had not "
           "been read of the old one is lost",
           topic);
}
