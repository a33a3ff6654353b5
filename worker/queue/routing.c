#include "queue/routing.h"

#include <stdio.h>

#include "model/id.h"
#include "queue/progress.h"

// A smaller result is copied, which leaves the pipeline its buffer.
enum { LARGE_RESULT_BYTES = 16 * 1024, MOST_IMAGE_BYTES = 2048 };

void cm_add_crash_key(const cm_origin *origin, cm_buf *out) {
    for (size_t i = 0; i < origin->project.size; i++) {
        char c = origin->project.data[i];
        if (c == '/' || c == '%')
            cm_buf_printf(out, "%%%02X", c);
        else
            cm_buf_add_char(out, c);
    }
    cm_buf_add_char(out, '/');
    cm_buf_add_str(out, origin->id);
}

static cm_output *create(const cm_message *input, cm_topic topic, const cm_stamp *stamp) {
    cm_output *output = cm_alloc(1, sizeof *output);
    *output = (cm_output){input, topic, input->key, input->value, .labels.stamp = *stamp};
    return output;
}

static cm_output *create_for_crash(const cm_message *input, cm_topic topic,
                                   const cm_outcome *outcome, const cm_stamp *stamp) {
    cm_output *output = create(input, topic, stamp);
    if (topic == CM_TOPIC_PROFILES)
        cm_buf_add_str(&output->own_key, outcome->crash->origin.id);
    else
        cm_add_crash_key(&outcome->crash->origin, &output->own_key);
    output->key = cm_buf_str(&output->own_key);
    memcpy(output->labels.user_hash, outcome->user_hash.data ? outcome->user_hash.data : "",
           CM_MIN(outcome->user_hash.size, sizeof output->labels.user_hash - 1));
    if (outcome->verdict)
        memcpy(output->labels.signature_id, outcome->verdict->signature_id,
               sizeof output->labels.signature_id);
    return output;
}

// Any image of the crashed thread may matter, since better symbols can replace those that it has.
// The list stays empty, which stands for all, if it would be too long.
void cm_list_awaited_images(const cm_crash *crash, cm_buf *out) {
    for (size_t i = 0; crash->thread_count && i < crash->threads[crash->crashed].frame_count; i++) {
        const cm_image *image = cm_frame_image(crash, &crash->threads[crash->crashed].frames[i]);
        cm_id id;
        if (!image || !cm_id_parse(image->id, &id))
            continue;
        char word[sizeof id.hex + 2];
        snprintf(word, sizeof word, " %s ", id.hex);
        if (!cm_str_holds(cm_buf_str(out), word))
            cm_buf_add(out, word + (out->size > 0));
        if (out->size > MOST_IMAGE_BYTES) {
            out->size = 0;
            return;
        }
    }
}

static cm_output *create_pending(const cm_message *input, const cm_outcome *outcome,
                                 const cm_stamp *stamp) {
    cm_output *output = create_for_crash(input, CM_TOPIC_PENDING, outcome, stamp);
    cm_labels *labels = &output->labels;
    if (outcome->verdict->failure)
        cm_progress_describe(outcome, labels->failure, sizeof labels->failure);
    cm_list_awaited_images(outcome->crash, &output->images);
    return output;
}

static cm_output *create_result(const cm_message *input, const cm_outcome *outcome,
                                const cm_stamp *stamp) {
    cm_topic topic = outcome->crash->profile     ? CM_TOPIC_PROFILES
                     : outcome->verdict->failure ? CM_TOPIC_UNSYMBOLICATED
                                                 : CM_TOPIC_GROUPED;
    cm_output *output = create_for_crash(input, topic, outcome, stamp);
    output->failure = outcome->verdict->failure;
    if (outcome->result.size >= LARGE_RESULT_BYTES)
        cm_buf_move(outcome->holder, &output->own_value);
    else
        cm_buf_add_str(&output->own_value, outcome->result);
    output->value = cm_buf_str(&output->own_value);
    return output;
}

size_t cm_route_outcome(const cm_message *input, const cm_outcome *outcome, const cm_stamp *stamp,
                        cm_output *outputs[CM_MOST_OUTPUTS]) {
    if (outcome->refusal) {
        outputs[0] = create(input, CM_TOPIC_REJECTED, stamp);
        cm_output_reject(outputs[0], outcome->refusal);
        return 1;
    }
    if (outcome->is_waiting) {
        outputs[0] = create_for_crash(input, CM_TOPIC_WAITING, outcome, stamp);
        return 1;
    }
    size_t count = 0;
    if (outcome->verdict->failure || outcome->verdict->provisional)
        outputs[count++] = create_pending(input, outcome, stamp);
    outputs[count++] = create_result(input, outcome, stamp);
    return count;
}

cm_output *cm_route_poison(const cm_message *input, const cm_error *cause, const cm_stamp *stamp) {
    cm_output *output = create(input, CM_TOPIC_REJECTED, stamp);
    output->is_poison = true;
    cm_output_reject(output, cause);
    return output;
}

void cm_output_reject(cm_output *output, const cm_error *cause) {
    output->topic = CM_TOPIC_REJECTED;
    output->refusal = memcpy(cm_alloc(1, sizeof *cause), cause, sizeof *cause);
    output->key = output->input->key;
    output->value = output->input->value;
    output->labels.signature_id[0] = '\0';
}

const char *cm_output_refusal_code(const cm_output *output) {
    return output->is_poison ? CM_POISON : cm_code_name(output->refusal->code);
}

void cm_output_destroy(cm_output *output) {
    cm_buf_deinit(&output->images);
    cm_buf_deinit(&output->own_key);
    cm_buf_deinit(&output->own_value);
    free(output->refusal);
    free(output);
}
