#include "queue/kafka/commit_note.h"

enum { REQUEST_MS = 2000 };

void cm_commit_note_attach(const cm_commit_note *note, rd_kafka_topic_partition_t *offset) {
    // The offset's list frees it.
    offset->metadata =
        cm_format("%s %s %s %s", note->is_closed ? "closed" : "open", note->stamp.rules,
                  note->stamp.user_key, cm_bookmark_to_text(&note->bookmark).text);
    offset->metadata_size = strlen(offset->metadata);
}

cm_commit_note cm_commit_note_of(const rd_kafka_topic_partition_t *offset) {
    cm_str text = {offset->metadata, offset->metadata_size};
    text.size = text.data ? strnlen(text.data, text.size) : 0; // Some clients add a NUL.
    cm_str state = cm_str_next_word(&text);
    cm_str rules = cm_str_next_word(&text);
    cm_str user_key = cm_str_next_word(&text);
    return (cm_commit_note){cm_str_is(state, "closed"), cm_stamp_of_words(rules, user_key),
                            cm_bookmark_parse(cm_str_next_word(&text))};
}

// rd_kafka_committed would wait for the group's open transactions.
static rd_kafka_event_t *list_offsets(rd_kafka_t *client, const char *group) {
    char ignored[128];
    rd_kafka_queue_t *replies = rd_kafka_queue_new(client);
    rd_kafka_ListConsumerGroupOffsets_t *request =
        rd_kafka_ListConsumerGroupOffsets_new(group, NULL);
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client, RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS);
    rd_kafka_AdminOptions_set_request_timeout(options, REQUEST_MS, ignored, sizeof ignored);
    rd_kafka_ListConsumerGroupOffsets(client, &request, 1, options, replies);
    rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, -1);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ListConsumerGroupOffsets_destroy(request);
    rd_kafka_queue_destroy(replies);
    return reply;
}

bool cm_commit_notes_find_other_stamp(rd_kafka_t *client, const char *group, const char *topic,
                                      const cm_stamp *own, cm_stamp *other) {
    rd_kafka_event_t *reply = list_offsets(client, group);
    const cm_kafka_offsets *offsets = NULL;
    if (!rd_kafka_event_error(reply)) {
        size_t count;
        const rd_kafka_group_result_t **groups = rd_kafka_ListConsumerGroupOffsets_result_groups(
            rd_kafka_event_ListConsumerGroupOffsets_result(reply), &count);
        offsets = count ? rd_kafka_group_result_partitions(groups[0]) : NULL;
    }
    *other = (cm_stamp){0};
    for (int i = 0; offsets && i < offsets->cnt && !cm_stamp_has_other_key(own, other); i++) {
        cm_stamp stamp = cm_commit_note_of(&offsets->elems[i]).stamp;
        if (strcmp(offsets->elems[i].topic, topic) == 0 && cm_stamp_differs(own, &stamp))
            *other = stamp;
    }
    bool has_answer = offsets != NULL;
    rd_kafka_event_destroy(reply);
    return has_answer;
}
