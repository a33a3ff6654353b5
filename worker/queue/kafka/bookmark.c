#include "queue/kafka/bookmark.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"

enum { FETCH_MS = 2000, HASHED_BYTES = 1024, RETRY_MS = 100, WARN_EVERY_MS = 5000 };

cm_bookmark cm_bookmark_of(const rd_kafka_message_t *message) {
    return (cm_bookmark){true, message->partition, message->offset,
                         rd_kafka_message_timestamp(message, NULL),
                         cm_hash_str(cm_str_head(cm_kafka_value(message), HASHED_BYTES)).low};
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

// Gives the first message from the bookmark's place on, or none. Fails if Kafka does not answer.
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
    if (!cm_topic_reader_find_range(reader, topic, bookmark->partition, &range, &err))
        return CM_BOOKMARK_NO_ANSWER;
    // An empty partition has only its start to show, and no new topic starts so late.
    if (!bookmark->is_set && range.start > 0 && range.start == range.end)
        *bookmark = (cm_bookmark){true, bookmark->partition, .offset = range.start - 1};
    if (bookmark->is_set ? bookmark->offset < range.start : !range.end)
        return CM_BOOKMARK_HOLDS;
    if (bookmark->offset >= range.end)
        return CM_BOOKMARK_IS_GONE;
    if (!fetch(bookmark, reader, topic, &found))
        return CM_BOOKMARK_NO_ANSWER;
    if (!bookmark->is_set)
        *bookmark = found;
    if (found.offset == bookmark->offset && found.timestamp_ms == bookmark->timestamp_ms &&
        found.hash == bookmark->hash)
        return CM_BOOKMARK_HOLDS;
    // Retention may have taken the message just now.
    if (!cm_topic_reader_find_range(reader, topic, bookmark->partition, &range, &err))
        return CM_BOOKMARK_NO_ANSWER;
    return bookmark->offset < range.start ? CM_BOOKMARK_HOLDS : CM_BOOKMARK_IS_GONE;
}

cm_bookmark cm_bookmark_choose(cm_bookmark *anchor, cm_bookmark newest, cm_topic_reader *reader,
                               const char *topic) {
    if (!anchor->is_set || anchor->offset == newest.offset)
        return newest;
    cm_bookmark_state state = cm_bookmark_check(anchor, reader, topic);
    if (state == CM_BOOKMARK_HOLDS)
        *anchor = newest;
    return state == CM_BOOKMARK_IS_GONE ? *anchor : newest;
}

bool cm_bookmark_is_gap_empty(cm_topic_reader *reader, const char *topic, int32_t partition,
                              cm_offset_range gap) {
    if (gap.start >= gap.end)
        return true;
    cm_offset_range range;
    if (!cm_topic_reader_find_range(reader, topic, partition, &range, &(cm_error){0}))
        return false;
    cm_bookmark first = {.partition = partition, .offset = CM_MAX(gap.start, range.start)};
    if (first.offset >= CM_MIN(gap.end, range.end))
        return true;
    cm_bookmark found;
    return fetch(&first, reader, topic, &found) && (!found.is_set || found.offset >= gap.end);
}

void cm_bookmark_await_retry(const char *topic, int64_t *warn_at_ms) {
    if (cm_clock_ms() >= *warn_at_ms) {
        cm_log(CM_LOG_WARNING, "waiting for Kafka to show that %s still holds what was read",
               topic);
        *warn_at_ms = cm_clock_ms() + WARN_EVERY_MS;
    }
    cm_clock_sleep_ms(RETRY_MS);
}

void cm_bookmark_log_gone(const char *topic) {
    cm_log(CM_LOG_ERROR,
           "the topic %s was deleted and made anew, or its broker lost messages; what it holds now "
           "is read again, and what had not been read before is lost",
           topic);
}
