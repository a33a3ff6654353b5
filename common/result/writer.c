#include "result/writer.h"

#include "base/text.h"
#include "mask/crash.h"
#include "mask/text.h"
#include "model/id.h"
#include "result/reader.h"

enum {
    CLIPPED_TEXT_SIZE = 256,
    MOST_SAMPLE_CALLS = 128,
    MOST_SAMPLE_IMAGES = 16,
    LONGEST_SAMPLE_TEXT = 2048
};
enum { USUAL_HEAD_BYTES = 2048, USUAL_IMAGE_BYTES = 128, USUAL_THREAD_BYTES = 64 };

// How much of a result is written. Of the other threads, the first ones are kept.
typedef struct {
    size_t others_with_frames, others_listed;
    size_t text_size; // Tags go when text is clipped.
    // One more than the most calls of the crashed thread and of the call chain. With 0, their
    // images go too. SIZE_MAX is all.
    size_t crashed_calls, chain_calls;
    bool is_cut;
    size_t start, most; // Where it starts in the buffer, and the size past which writing gives up.
    size_t breadcrumbs; // The last ones are kept.
} extent;

static void add_text(const extent *kept, const char *key, cm_str text, cm_buf *out) {
    cm_text_add_json_field(out, key, cm_str_clip(text, kept->text_size));
}

void cm_result_write_tags(const cm_crash *crash, const char *key, cm_buf *out) {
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

static void add_description(const cm_crash *crash, const extent *kept, cm_buf *out) {
    add_text(kept, "arch", crash->arch, out);
    add_text(kept, "os", crash->os, out);
    add_text(kept, "reason", crash->reason, out);
    add_text(kept, "message", crash->message, out);
    if (crash->has_fault_address) {
        cm_buf_add(out, ",\"fault_address\":\"");
        cm_buf_add_hex(out, crash->fault_address);
        cm_buf_add_char(out, '"');
    }
}

static void add_metadata(const cm_result *result, const extent *kept, cm_buf *out) {
    const cm_crash *crash = result->crash;
    cm_buf_add(out, "{\"schema\":\"" CM_RESULT_SCHEMA "\"");
    cm_text_add_json_field(out, "id", crash->origin.id);
    cm_text_add_json_field(out, "project", crash->origin.project);
    add_text(kept, "release", crash->origin.release, out);
    add_text(kept, "timestamp", crash->timestamp, out);
    add_text(kept, "received_at", crash->origin.received_at, out);
    cm_text_add_json_field(out, "kind", cm_str_of(cm_kind_name(crash->kind)));
    add_description(crash, kept, out);
    cm_text_add_json_field(out, "user", result->user_hash);
    if (kept->text_size == SIZE_MAX)
        cm_result_write_tags(crash, "tags", out);
    for (size_t i = 0; i < crash->fingerprint_count; i++) {
        cm_buf_add(out, i ? "," : ",\"fingerprint\":[");
        cm_text_add_json(out, cm_str_clip(crash->fingerprint[i], CLIPPED_TEXT_SIZE));
    }
    cm_buf_add(out, crash->fingerprint_count ? "]" : "");
}

static void add_breadcrumbs(const cm_crash *crash, size_t count, cm_buf *out) {
    for (size_t i = 0; i < count; i++) {
        const cm_breadcrumb *crumb = &crash->breadcrumbs[crash->breadcrumb_count - count + i];
        cm_buf_add(out, i ? ",{\"message\":" : ",\"breadcrumbs\":[{\"message\":");
        cm_text_add_json(out, crumb->message);
        cm_text_add_json_field(out, "timestamp", crumb->timestamp);
        cm_text_add_json_field(out, "category", crumb->category);
        cm_text_add_json_field(out, "level", crumb->level);
        cm_buf_add(out, i + 1 < count ? "}" : "}]");
    }
}

CM_INLINE void add_id(const char *before, cm_str id, cm_buf *out) {
    if (!id.size)
        return;
    cm_buf_add(out, before);
    cm_buf_add_lower(out, id); // A valid id needs no escaping.
    cm_buf_add_char(out, '"');
}

static void add_blame(const cm_crash *crash, const cm_verdict *verdict, cm_buf *out) {
    const cm_image *image =
        cm_frame_image(crash, &crash->threads[crash->crashed].frames[verdict->failed_frame]);
    cm_buf_add(out, ",\"frame\":");
    cm_buf_add_decimal(out, verdict->failed_frame);
    if (image) {
        cm_text_add_json_field(out, "image", cm_str_clip(image->name, CM_MAX_NAME_BYTES));
        add_id(",\"image_id\":\"", image->id, out);
    }
    cm_buf_add(out, verdict->lacks_rules ? ",\"lacks_rules\":true" : "");
}

void cm_result_write_culprit(const cm_culprit *culprit, cm_buf *out) {
    CM_SCOPED(cm_arena) arena = {0};
    const cm_location *at = &culprit->location;
    cm_str file = culprit->is_reported ? cm_mask_text(at->file, &arena) : at->file;
    cm_buf_add(out, "{\"function\":");
    cm_text_add_json(out, cm_str_clip(at->function, CM_MAX_NAME_BYTES));
    cm_text_add_json_field(out, "image", cm_str_clip(culprit->image, CM_MAX_NAME_BYTES));
    add_id(",\"image_id\":\"", culprit->image_id, out);
    cm_text_add_json_field(out, "file", cm_str_clip(file, CM_MAX_NAME_BYTES));
    if (at->line) {
        cm_buf_add(out, ",\"line\":");
        cm_buf_add_decimal(out, at->line);
    }
    cm_buf_add_char(out, '}');
}

void cm_result_write_signature(const cm_verdict *verdict, cm_buf *out) {
    cm_buf_add_char(out, '[');
    for (size_t i = 0; i < verdict->name_count; i++) {
        if (i)
            cm_buf_add_char(out, ',');
        cm_text_add_json(out, verdict->names[i]);
    }
    cm_buf_add_char(out, ']');
}

void cm_result_write_verdict(const cm_result *result, cm_buf *out) {
    const cm_verdict *verdict = &result->verdict;
    if (verdict->failure) {
        CM_SCOPED(cm_buf) message = {0};
        cm_explain_verdict(result, &message);
        cm_buf_add(out, ",\"bucket\":\"symbolication_failure\",\"signature_id\":null,"
                        "\"family_id\":null");
        cm_text_add_json_field(out, "unresolved_id", cm_str_of(verdict->unresolved_id));
        cm_buf_add(out, ",\"failure\":{\"reason\":");
        cm_text_add_json(out, cm_str_of(cm_failure_name(verdict->failure)));
        cm_text_add_json_field(out, "message", cm_buf_str(&message));
        if (cm_failure_has_frame(verdict->failure))
            add_blame(result->crash, verdict, out);
        cm_buf_add_char(out, '}');
    } else {
        cm_buf_add(out, ",\"bucket\":\"cluster\"");
        cm_text_add_json_field(out, "signature_id", cm_str_of(verdict->signature_id));
        cm_text_add_json_field(out, "family_id", cm_str_of(verdict->family_id));
        if (verdict->culprit.location.function.size) {
            cm_buf_add(out, ",\"culprit\":");
            cm_result_write_culprit(&verdict->culprit, out);
        }
    }
    cm_buf_add(out, ",\"signature\":");
    cm_result_write_signature(verdict, out);
    cm_text_add_json_field(out, "rules", result->rules);
    cm_buf_add(out, verdict->provisional ? ",\"provisional\":true" : "");
}

static bool is_among_first(const cm_crash *crash, size_t thread, size_t others) {
    return thread == crash->crashed || thread - (thread > crash->crashed) < others;
}

static bool shows_frames(const cm_result *result, const extent *kept, size_t thread) {
    return result->frames_json[thread].data && kept->crashed_calls &&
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
    for (size_t i = 0; i < result->call_chain.count && kept->chain_calls; i++)
        note_images(&crash->threads[result->call_chain.links[i].thread], is_used);
    cm_buf_add(out, ",\"images\":[");
    for (size_t i = 0, listed = 0; i < crash->image_count; i++) {
        const cm_image *image = &crash->images[i];
        if (!is_used[i])
            continue;
        cm_buf_add(out, listed++ ? ",{\"name\":" : "{\"name\":");
        cm_text_add_json(out, image->name);
        add_id(",\"id\":\"", image->id, out);
        cm_buf_add(out, ",\"symbols\":\"");
        cm_buf_add(out, cm_symbols_state_name(image->symbols->state));
        cm_buf_add_char(out, '"');
        if (image->is_unloaded)
            cm_buf_add(out, ",\"unloaded\":true");
        if (image->owner == CM_OWNER_SYSTEM_BY_FOLDER)
            cm_buf_add(out, ",\"system_folder\":true");
        if (image->owner == CM_OWNER_DISTRIBUTION)
            cm_buf_add(out, ",\"distribution_folder\":true");
        cm_buf_add_char(out, '}');
    }
    cm_buf_add_char(out, ']');
    free(is_used);
}

static void add_thread_id(const cm_thread *thread, size_t most, cm_buf *out) {
    if (thread->id_is_number)
        cm_buf_add_str(out, thread->id);
    else
        cm_text_add_json(out, cm_str_clip(thread->id, most));
}

// Counts no further than `most`.
static size_t count_calls(const cm_thread *thread, size_t most) {
    size_t count = 0;
    for (size_t i = 0; i < thread->frame_count && count < most; i++)
        count += CM_MAX(thread->chains[i].depth, 1);
    return count;
}

static bool has_room(const extent *kept, const cm_buf *out) {
    return out->size - kept->start <= kept->most;
}

static void add_thread(const cm_result *result, const extent *kept, size_t index, cm_buf *out) {
    const cm_thread *thread = &result->crash->threads[index];
    bool crashed = index == result->crash->crashed;
    cm_buf_add_char(out, '{');
    if (thread->id.size) {
        cm_buf_add(out, "\"id\":");
        add_thread_id(thread, kept->text_size, out);
        cm_buf_add_char(out, ',');
    }
    cm_buf_add(out, crashed ? "\"crashed\":true" : "\"crashed\":false");
    add_text(kept, "name", thread->name, out);
    bool is_shown = shows_frames(result, kept, index);
    bool is_whole = is_shown && (!crashed || kept->crashed_calls == SIZE_MAX);
    if (thread->truncated || (thread->frame_count && !is_whole))
        cm_buf_add(out, ",\"truncated\":true");
    cm_buf_add(out, ",\"frames\":[");
    if (is_whole)
        cm_buf_add_str(out, result->frames_json[index]);
    for (cm_call_cursor at = {0}; is_shown && !is_whole && cm_thread_next_call(thread, &at);) {
        if (at.number + 1 >= kept->crashed_calls || !has_room(kept, out))
            break;
        cm_buf_add(out, at.number ? ",{" : "{");
        cm_result_write_call(result->crash, &at, out);
        cm_buf_add_char(out, '}');
    }
    cm_buf_add(out, "]}");
}

static void add_call_chain(const cm_result *result, const extent *kept, cm_buf *out) {
    const cm_call_chain *chain = &result->call_chain;
    size_t written = 0;
    cm_buf_add(out, ",\"call_chain\":[");
    for (const cm_chain_link *link = chain->links; link < chain->links + chain->count; link++) {
        const cm_thread *thread = &result->crash->threads[link->thread];
        for (cm_call_cursor at = {0}; cm_thread_next_call(thread, &at);) {
            if (at.number >= link->end_call || written + 1 >= kept->chain_calls ||
                !has_room(kept, out))
                break;
            if (at.number < link->first_call)
                continue;
            cm_buf_add(out, written++ ? ",{" : "{");
            cm_result_write_call(result->crash, &at, out);
            cm_buf_add(out, ",\"thread\":");
            if (thread->id.size)
                add_thread_id(thread, CM_MAX_NAME_BYTES, out);
            else
                cm_buf_printf(out, "\"#%zu\"", link->thread);
            cm_buf_add_char(out, '}');
        }
    }
    cm_buf_add_char(out, ']');
    add_text(kept, "unknown_caller", chain->unknown_caller, out);
}

// For each thing that the walk noticed, the frames that it holds for.
static void add_walk(const cm_thread *thread, cm_buf *out) {
    cm_buf_add(out, ",\"walk\":{");
    for (size_t bit = 0, lists = 0; bit < CM_COUNT(cm_walked_names); bit++) {
        size_t listed = 0;
        for (size_t i = 0; i < thread->frame_count; i++) {
            if (!(thread->frames[i].walked >> bit & 1))
                continue;
            if (!listed++) {
                cm_buf_add(out, lists++ ? ",\"" : "\"");
                cm_buf_add(out, cm_walked_names[bit]);
            }
            cm_buf_add(out, listed > 1 ? "," : "\":[");
            cm_buf_add_decimal(out, i);
        }
        if (listed)
            cm_buf_add_char(out, ']');
    }
    cm_buf_add_char(out, '}');
}

// What signing needs besides the frames. Only a whole thread can be signed again.
static void add_signing_facts(const cm_crash *crash, cm_buf *out) {
    if (crash->dialect != CM_DIALECT_PLAIN)
        cm_text_add_json_field(out, "dialect", cm_str_of(cm_dialect_names[crash->dialect]));
    if (crash->foreign_frames)
        cm_buf_printf(out, ",\"foreign_frames\":%u", crash->foreign_frames);
    if (crash->is_walked && crash->thread_count)
        add_walk(&crash->threads[crash->crashed], out);
}

// Replaces the last attempt, and leaves the object open. Returns whether it fits once it is closed.
static bool write_members(const cm_result *result, const extent *kept, cm_buf *out) {
    const cm_crash *crash = result->crash;
    out->size = kept->start;
    add_metadata(result, kept, out);
    cm_result_write_verdict(result, out);
    cm_buf_add(out, kept->is_cut ? ",\"truncated\":true" : "");
    add_images(result, kept, out);
    cm_buf_add(out, ",\"threads\":[");
    for (size_t i = 0, listed = 0; i < crash->thread_count && has_room(kept, out); i++) {
        if (is_among_first(crash, i, kept->others_listed)) {
            cm_buf_add(out, listed++ ? "," : "");
            add_thread(result, kept, i, out);
        }
    }
    cm_buf_add_char(out, ']');
    if (kept->chain_calls)
        add_call_chain(result, kept, out);
    if (kept->crashed_calls == SIZE_MAX)
        add_signing_facts(crash, out);
    add_breadcrumbs(crash, kept->breadcrumbs, out);
    return out->size - kept->start < kept->most;
}

// Lowers one measure of the extent to the highest value that fits, or to 0.
static bool lower_to_fit(const cm_result *result, extent *kept, size_t *measure, cm_buf *out) {
    size_t low = 0, high = *measure;
    while (low < high) {
        *measure = high - (high - low) / 2;
        if (write_members(result, kept, out))
            low = *measure;
        else
            high = *measure - 1;
    }
    *measure = low;
    return write_members(result, kept, out);
}

// What matters least goes first.
static bool cut_to_fit(const cm_result *result, extent *kept, cm_buf *out) {
    const cm_crash *crash = result->crash;
    kept->is_cut = true;
    extent bare = {.text_size = SIZE_MAX, SIZE_MAX, 0, true, kept->start, kept->most, 0};
    if (!write_members(result, &bare, out)) {
        bare.crashed_calls = 0;
        bare.most /= 4;
        if (!write_members(result, &bare, out))
            kept->text_size = CLIPPED_TEXT_SIZE;
    }
    if (lower_to_fit(result, kept, &kept->others_with_frames, out) ||
        lower_to_fit(result, kept, &kept->breadcrumbs, out) ||
        lower_to_fit(result, kept, &kept->chain_calls, out) ||
        lower_to_fit(result, kept, &kept->others_listed, out))
        return true;
    const cm_thread *crashed = crash->thread_count ? &crash->threads[crash->crashed] : NULL;
    if (crashed && crashed->frame_count && !crashed->chains)
        return false;
    kept->crashed_calls = crashed ? count_calls(crashed, kept->most) : 0;
    if (!lower_to_fit(result, kept, &kept->crashed_calls, out)) {
        kept->most = SIZE_MAX;
        write_members(result, kept, out);
    }
    return true;
}

static const cm_str *write_all_frames(const cm_crash *crash, cm_arena *arena) {
    cm_str *texts = CM_ARENA_NEW(arena, cm_str, crash->thread_count);
    CM_SCOPED(cm_buf) text = {0};
    for (size_t i = 0; i < crash->thread_count; i++, text.size = 0) {
        cm_result_write_frames(crash, &crash->threads[i], &text);
        texts[i] = cm_arena_copy(arena, cm_buf_str(&text));
    }
    return texts;
}

bool cm_result_write(const cm_result *unmasked, size_t most_bytes, cm_buf *out) {
    CM_SCOPED(cm_arena) arena = {0};
    const cm_crash crash = cm_mask_crash(unmasked->crash, &arena);
    cm_result result = *unmasked;
    result.crash = &crash;
    if (!result.frames_json)
        result.frames_json = write_all_frames(&crash, &arena);
    size_t others = result.crashed_thread_only || !crash.thread_count ? 0 : crash.thread_count - 1;
    extent kept = {others,
                   others,
                   SIZE_MAX,
                   SIZE_MAX,
                   .start = out->size,
                   .most = most_bytes,
                   .breadcrumbs = crash.breadcrumb_count};
    kept.is_cut = crash.truncated || result.call_chain.is_cut;
    for (size_t i = 0; i < result.call_chain.count; i++)
        kept.chain_calls +=
            result.call_chain.links[i].end_call - result.call_chain.links[i].first_call;
    kept.chain_calls += kept.chain_calls > 0;
    size_t likely_size = USUAL_HEAD_BYTES + crash.image_count * USUAL_IMAGE_BYTES;
    for (size_t i = 0; i < crash.thread_count; i++) {
        kept.is_cut |= others && !result.frames_json[i].data;
        likely_size += USUAL_THREAD_BYTES + result.frames_json[i].size;
    }
    cm_buf_room(out, CM_MIN(likely_size, most_bytes));
    if (!write_members(&result, &kept, out) && !cut_to_fit(&result, &kept, out)) {
        out->size = kept.start;
        return false;
    }
    if (result.frame_trace_json.size) {
        cm_buf_add(out, ",\"frame_trace\":");
        cm_buf_add_str(out, result.frame_trace_json);
    }
    cm_buf_add_char(out, '}');
    return true;
}

// A sample is stored for long, and one name may be as large as a result.
static void add_clipped_call(const cm_crash *crash, cm_call_cursor at, cm_buf *out) {
    cm_location location = at.location ? *at.location : (cm_location){0};
    location.function = cm_str_clip(location.function, LONGEST_SAMPLE_TEXT);
    location.file = cm_str_clip(location.file, LONGEST_SAMPLE_TEXT);
    at.chain =
        &(cm_inline_chain){&location, at.chain->depth - at.depth, .ambiguous = at.chain->ambiguous};
    at.depth = 0;
    cm_result_write_call(crash, &at, out);
}

// The page finds a frame's source by these ids.
static void add_sample_images(const cm_crash *crash, cm_buf *out) {
    size_t listed = 0;
    for (size_t i = 0; i < crash->image_count && listed < MOST_SAMPLE_IMAGES; i++) {
        const cm_image *image = &crash->images[i];
        if (!cm_id_is_valid(image->id))
            continue;
        cm_buf_add(out, listed++ ? ",{\"name\":" : ",\"images\":[{\"name\":");
        cm_text_add_json(out, cm_str_clip(image->name, LONGEST_SAMPLE_TEXT));
        add_id(",\"id\":\"", image->id, out);
        cm_buf_add_char(out, '}');
    }
    cm_buf_add(out, listed ? "]" : "");
}

void cm_result_write_sample(const cm_result *result, cm_buf *out) {
    const extent kept = {.text_size = LONGEST_SAMPLE_TEXT};
    const cm_crash crash = *result->crash;
    const cm_thread *thread = crash.thread_count ? &crash.threads[crash.crashed] : &(cm_thread){0};
    cm_buf_add(out, "{\"id\":");
    cm_text_add_json(out, cm_str_clip(crash.origin.id, kept.text_size));
    add_text(&kept, "release", crash.origin.release, out);
    add_description(&crash, &kept, out);
    add_text(&kept, "rules", result->rules, out);
    cm_buf_add(out, result->verdict.provisional ? ",\"provisional\":true" : "");
    add_sample_images(&crash, out);
    cm_buf_add(out, ",\"frames\":[");
    cm_call_cursor at = {0};
    while (cm_thread_next_call(thread, &at) && at.number < MOST_SAMPLE_CALLS) {
        cm_buf_add(out, at.number ? ",{" : "{");
        add_clipped_call(&crash, at, out);
        cm_buf_add_char(out, '}');
    }
    bool is_cut = thread->truncated || at.frame_index < thread->frame_count;
    cm_buf_add(out, is_cut ? "],\"truncated\":true" : "]");
    add_text(&kept, "failure", result->stated->failure_message, out);
    cm_buf_add_char(out, '}');
}
