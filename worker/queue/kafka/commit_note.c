#include "queue/kafka/commit_note.h"

#include <inttypes.h>

enum { REQUEST_MS = 2000 };

void cm_commit_note_attach(const cm_commit_note *note, rd_kafka_topic_partition_t *offset) {
    cm_bookmark_text bookmark = cm_bookmark_to_text(&note->bookmark);
    // The offset's list frees it.
    offset->metadata =
        cm_format("%s %s %s %s %" PRIx64, note->is_closed ? "closed" : "open", note->stamp.rules,
                  note->stamp.user_key, *bookmark.text ? bookmark.text : "-", note->gap);
    offset->metadata_size = strlen(offset->metadata);
}

cm_commit_note cm_commit_note_of(const rd_kafka_topic_partition_t *offset) {
    cm_str text = {offset->metadata, offset->metadata_size};
    text.size = text.data ? strnlen(text.data, text.size) : 0; // Some clients add a NUL.
    cm_str state = cm_str_next_word(&text);
    cm_str rules = cm_str_next_word(&text);
    cm_str user_key = cm_str_next_word(&text);
    cm_bookmark bookmark = cm_bookmark_parse(cm_str_next_word(&text));
    uint64_t gap;
    if (!cm_str_to_hex(cm_str_next_word(&text), &gap) || gap > (uint64_t)offset->offset)
        gap = 0;
    return (cm_commit_note){cm_str_is(state, "closed"), cm_stamp_of_words(rules, user_key),
                            bookmark, (int64_t)gap};
}

// librdkafka's admin call for a group's offsets would be simpler, but aborts if a broker restarts.
bool cm_commit_notes_find_other_stamp(cm_topic_reader *reader, const char *topic,
                                      const cm_stamp *own, cm_stamp *other) {
    size_t count;
    if (!cm_topic_reader_count_partitions(reader, topic, &count, &(cm_error){0}))
        return false;
    CM_AUTO(cm_kafka_offsets) offsets = rd_kafka_topic_partition_list_new((int)count);
    rd_kafka_topic_partition_list_add_range(offsets, topic, 0, (int32_t)count - 1);
    if (rd_kafka_committed(cm_topic_reader_client(reader), offsets, REQUEST_MS))
        return false;
    *other = (cm_stamp){0};
    for (int i = 0; i < offsets->cnt && !cm_stamp_has_other_key(own, other); i++) {
        cm_stamp stamp = cm_commit_note_of(&offsets->elems[i]).stamp;
        if (cm_stamp_differs(own, &stamp))
            *other = stamp;
    }
    return true;
}
