// The result: schemas/result.schema.json.
#include "base/text.h"
#include "mask/crash.h"
#include "render/call_chain.h"

enum { CLIPPED_TEXT_SIZE = 256 };
enum { USUAL_HEAD_BYTES = 2048, USUAL_IMAGE_BYTES = 128, USUAL_THREAD_BYTES = 64 };

// What a result holds. Of the other threads, the first ones are kept.
typedef struct {
    size_t others_with_frames, others_listed;
    size_t text_size;     // Tags go when text is clipped.
    size_t crashed_bytes; // Of the crashed thread's frames.
    bool is_cut;
    cm_str chain; // The call chain's frames.
    size_t chain_bytes;
} extent;

static void add_text(const extent *kept, const char *key, cm_str text, cm_buf *out) {
    cm_text_add_json_field(out, key, cm_str_clip(text, kept->text_size));
}

void cm_render_tags_json(const cm_crash *crash, const char *key, cm_buf *out) {
    if (!crash->tag_count)
        return;
    cm_buf_add(out, ",\"");
    cm_buf_add(out, key);
    cm_buf_add(out, "\":");
    for (size_t i = 0; i < crash->tag_count; i++) {
        cm_buf_add_char(out, i ? ',' : '{');
        cm_text_add_json(out, crash->tags[i].key);
        cm_buf_add_char(out, ':');
        cm_text_add_json(out, crash->tags[i].value);
    }
    cm_buf_add_char(out, '}');
}

static void add_metadata(const cm_result *result, const extent *kept, cm_buf *out) {
    const cm_crash *crash = result->crash;
    cm_buf_add(out, "{\"schema\":\"crashmill.result/1\"");
    cm_text_add_json_field(out, "id", crash->origin.id);
    cm_text_add_json_field(out, "project", crash->origin.project);
    add_text(kept, "release", crash->origin.release, out);
    add_text(kept, "timestamp", crash->timestamp, out);
    add_text(kept, "received_at", crash->origin.received_at, out);
    add_text(kept, "arch", crash->arch, out);
    add_text(kept, "os", crash->os, out);
    add_text(kept, "reason", crash->reason, out);
    add_text(kept, "message", crash->message, out);
    if (crash->has_fault_address) {
        cm_buf_add(out, ",\"fault_address\":\"");
        cm_buf_add_hex(out, crash->fault_address);
        cm_buf_add_char(out, '"');
    }
    cm_text_add_json_field(out, "user", result->user_hash);
    if (kept->text_size == SIZE_MAX)
        cm_render_tags_json(crash, "tags", out);
}

void cm_render_verdict_json(const cm_result *result, cm_buf *out) {
    const cm_verdict *verdict = &result->verdict;
    if (verdict->failure) {
        CM_SCOPED(cm_buf) message = {0};
        cm_explain_failure(result, &message);
        cm_buf_add(out, ",\"bucket\":\"symbolication_failure\",\"signature_id\":null,"
                        "\"family_id\":null,\"failure\":{\"reason\":");
        cm_text_add_json(out, cm_str_of(cm_failure_name(verdict->failure)));
        cm_text_add_json_field(out, "message", cm_buf_str(&message));
        cm_buf_add_char(out, '}');
    } else {
        cm_buf_add(out, ",\"bucket\":\"cluster\"");
        cm_text_add_json_field(out, "signature_id", cm_str_of(verdict->signature_id));
        cm_text_add_json_field(out, "family_id", cm_str_of(verdict->family_id));
    }
    cm_buf_add(out, ",\"signature\":[");
    for (size_t i = 0; i < verdict->name_count; i++) {
        cm_buf_add(out, i ? "," : "");
        cm_text_add_json(out, verdict->names[i]);
    }
    cm_buf_add_char(out, ']');
    cm_text_add_json_field(out, "rules", result->rules);
    cm_buf_add(out, verdict->provisional ? ",\"provisional\":true" : "");
}

static bool is_among_first(const cm_crash *crash, size_t thread, size_t others) {
    return thread == crash->crashed || thread - (thread > crash->crashed) < others;
}

static bool shows_frames(const cm_result *result, const extent *kept, size_t thread) {
    return result->frames_json[thread].data && kept->crashed_bytes &&
           is_among_first(result->crash, thread, kept->others_with_frames);
}

static void note_images(const cm_thread *thread, bool *is_used) {
    for (size_t frame = 0; frame < thread->frame_count; frame++)
        if (thread->frames[frame].image != CM_NO_IMAGE)
            is_used[thread->frames[frame].image] = true;
}

static void add_images(const cm_result *result, const extent *kept, cm_buf *out) {
    const cm_crash *crash = result->crash;
    bool *is_used = cm_alloc(crash->image_count, sizeof *is_used);
    for (size_t i = 0; i < crash->thread_count; i++)
        if (shows_frames(result, kept, i))
            note_images(&crash->threads[i], is_used);
    for (size_t i = 0; i < result->call_chain.count && kept->chain_bytes; i++)
        note_images(&crash->threads[result->call_chain.links[i].thread], is_used);
    cm_buf_add(out, ",\"images\":[");
    for (size_t i = 0, listed = 0; i < crash->image_count; i++) {
        const cm_image *image = &crash->images[i];
        if (!is_used[i])
            continue;
        cm_buf_add(out, listed++ ? ",{\"name\":" : "{\"name\":");
        cm_text_add_json(out, image->name);
        if (image->id.size) { // A valid id needs no escaping.
            cm_buf_add(out, ",\"id\":\"");
            cm_buf_add_lower(out, image->id);
            cm_buf_add_char(out, '"');
        }
        cm_buf_add(out, ",\"symbols\":\"");
        cm_buf_add(out, cm_symbols_state_name(image->symbols->state));
        cm_buf_add(out, image->is_unloaded ? "\",\"unloaded\":true}" : "\"}");
    }
    cm_buf_add_char(out, ']');
    free(is_used);
}

static cm_str whole_frames_within(cm_str frames, size_t size) {
    if (frames.size <= size)
        return frames;
    while (size && !cm_frame_json_ends_at(frames, size))
        size--;
    return cm_str_head(frames, size);
}

static void add_thread(const cm_result *result, const extent *kept, size_t index, cm_buf *out) {
    const cm_thread *thread = &result->crash->threads[index];
    bool crashed = index == result->crash->crashed;
    cm_buf_add_char(out, '{');
    if (thread->id.size) {
        cm_buf_add(out, "\"id\":");
        if (thread->id_is_number)
            cm_buf_add_str(out, thread->id);
        else
            cm_text_add_json(out, cm_str_clip(thread->id, kept->text_size));
        cm_buf_add_char(out, ',');
    }
    cm_buf_add(out, crashed ? "\"crashed\":true" : "\"crashed\":false");
    add_text(kept, "name", thread->name, out);
    cm_str all = result->frames_json[index];
    cm_str frames = !shows_frames(result, kept, index) ? (cm_str){0}
                    : crashed ? whole_frames_within(all, kept->crashed_bytes)
                              : all;
    if (thread->truncated || (thread->frame_count && (!frames.size || frames.size < all.size)))
        cm_buf_add(out, ",\"truncated\":true");
    cm_buf_add(out, ",\"frames\":[");
    cm_buf_add_str(out, frames);
    cm_buf_add(out, "]}");
}

static void add_call_chain(const cm_result *result, const extent *kept, cm_buf *out) {
    cm_buf_add(out, ",\"call_chain\":[");
    cm_buf_add_str(out, whole_frames_within(kept->chain, kept->chain_bytes));
    cm_buf_add_char(out, ']');
    add_text(kept, "unknown_caller", result->call_chain.unknown_caller, out);
}

// Replaces what `out` holds from `start` on. Returns the size, or more than `most` if it gave up.
static size_t write_result(const cm_result *result, const extent *kept, size_t start, size_t most,
                           cm_buf *out) {
    const cm_crash *crash = result->crash;
    out->size = start;
    add_metadata(result, kept, out);
    cm_render_verdict_json(result, out);
    cm_buf_add(out, kept->is_cut ? ",\"truncated\":true" : "");
    add_images(result, kept, out);
    cm_buf_add(out, ",\"threads\":[");
    for (size_t i = 0, listed = 0; i < crash->thread_count && out->size - start <= most; i++) {
        if (is_among_first(crash, i, kept->others_listed)) {
            cm_buf_add(out, listed++ ? "," : "");
            add_thread(result, kept, i, out);
        }
    }
    cm_buf_add_char(out, ']');
    if (kept->chain_bytes)
        add_call_chain(result, kept, out);
    cm_buf_add_char(out, '}');
    return out->size - start;
}

// Lowers one measure of the extent to the highest value that fits, or to 0.
static bool lower_to_fit(const cm_result *result, extent *kept, size_t *measure, size_t start,
                         size_t most, cm_buf *out) {
    size_t low = 0, high = *measure;
    while (low < high) {
        *measure = high - (high - low) / 2;
        if (write_result(result, kept, start, most, out) <= most)
            low = *measure;
        else
            high = *measure - 1;
    }
    *measure = low;
    return write_result(result, kept, start, most, out) <= most;
}

static void write_to_fit(const cm_result *result, size_t most_bytes, cm_buf *out) {
    const cm_crash *crash = result->crash;
    size_t start = out->size;
    size_t others =
        result->crashed_thread_only || !crash->thread_count ? 0 : crash->thread_count - 1;
    CM_SCOPED(cm_buf) chain = {0};
    if (result->call_chain.count)
        cm_render_call_chain_json(result, most_bytes, &chain);
    extent kept = {others,
                   others,
                   SIZE_MAX,
                   most_bytes,
                   crash->truncated || result->call_chain.is_cut,
                   cm_buf_str(&chain),
                   chain.size};
    size_t likely_size = USUAL_HEAD_BYTES + crash->image_count * USUAL_IMAGE_BYTES + chain.size;
    for (size_t i = 0; i < crash->thread_count; i++) {
        kept.is_cut |= others && !result->frames_json[i].data;
        likely_size += USUAL_THREAD_BYTES + result->frames_json[i].size;
    }
    cm_buf_room(out, CM_MIN(likely_size, most_bytes));
    if (write_result(result, &kept, start, most_bytes, out) <= most_bytes)
        return;
    kept.is_cut = true;
    extent bare = {.text_size = SIZE_MAX, .crashed_bytes = most_bytes, .is_cut = true};
    if (write_result(result, &bare, start, most_bytes, out) > most_bytes) {
        bare.crashed_bytes = 0;
        if (write_result(result, &bare, start, most_bytes, out) > most_bytes / 4)
            kept.text_size = CLIPPED_TEXT_SIZE;
    }
    if (!lower_to_fit(result, &kept, &kept.others_with_frames, start, most_bytes, out) &&
        !lower_to_fit(result, &kept, &kept.chain_bytes, start, most_bytes, out) &&
        !lower_to_fit(result, &kept, &kept.others_listed, start, most_bytes, out) &&
        !lower_to_fit(result, &kept, &kept.crashed_bytes, start, most_bytes, out))
        write_result(result, &kept, start, SIZE_MAX, out);
}

void cm_render_json(const cm_result *result, size_t most_bytes, cm_buf *out) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_crash crash = cm_mask_crash(result->crash, &arena);
    cm_result masked = *result;
    masked.crash = &crash;
    write_to_fit(&masked, most_bytes, out);
}
