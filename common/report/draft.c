#include "report/draft.h"

#include <endian.h>

#include "base/clock.h"

enum {
    MOST_CALLS = 4 * CM_MAX_FRAMES, // Of a thread, inlined ones included.
    PLENTY_OF_CALLS = 1 << 20,      // Of all threads. Later threads then keep only a few.
    FEW_CALLS = 64,
    LONGEST_PATH = 4096,
    MOST_MESSAGE_BYTES = 16 * 1024,
};

cm_draft cm_draft_start(cm_report_reader *reader, cm_arena *arena, cm_crash *crash,
                        cm_dialect dialect) {
    crash->dialect = dialect;
    return (cm_draft){.reader = reader, .arena = arena, .crash = crash};
}

void cm_draft_deinit(cm_draft *draft) {
    free(draft->threads.items);
    free(draft->frames.items);
    free(draft->tags.items);
    cm_buf_deinit(&draft->message);
}

void cm_draft_add_image(cm_draft *draft, cm_listed_image image) {
    cm_image_list *images = &draft->reader->images;
    if (images->listed.count == CM_MAX_IMAGES)
        draft->has_too_many_images = true;
    else
        CM_VEC_PUSH(&images->listed, image);
}

static cm_thread thread_of(cm_str id, cm_str name) {
    uint64_t number;
    bool is_number = cm_str_to_decimal(id, &number) && (id.size == 1 || !cm_str_starts(id, "0"));
    return (cm_thread){.id = id, .name = name, .id_is_number = is_number};
}

size_t cm_draft_add_thread(cm_draft *draft, cm_str id, cm_str name) {
    if (draft->threads.count == CM_MAX_THREADS)
        draft->has_too_many_threads = true;
    else
        CM_VEC_PUSH(&draft->threads, (cm_draft_thread){thread_of(id, name), draft->frames.count});
    return draft->threads.count - 1;
}

void cm_draft_name_thread(cm_draft *draft, cm_str id, cm_str name) {
    if (draft->threads.count)
        CM_VEC_LAST(&draft->threads).thread = thread_of(id, name);
    else
        cm_draft_add_thread(draft, id, name);
}

size_t cm_draft_frame_count(const cm_draft *draft) {
    return draft->threads.count ? draft->frames.count - CM_VEC_LAST(&draft->threads).first_frame
                                : 0;
}

cm_draft_frame *cm_draft_last_frame(cm_draft *draft) {
    return cm_draft_frame_count(draft) ? &CM_VEC_LAST(&draft->frames) : NULL;
}

void cm_draft_keep_frames(cm_draft *draft, size_t count) {
    draft->frames.count = CM_MIN(draft->frames.count, count);
    while (draft->threads.count && CM_VEC_LAST(&draft->threads).first_frame > count)
        draft->threads.count--;
}

// What Apple's tools print where a stripped function has no name of its own.
static bool is_stand_in(cm_str function) {
    return cm_str_ends(function, "_mh_execute_header") || cm_str_holds(function, "_hidden#");
}

void cm_draft_add_frame(cm_draft *draft, cm_draft_frame frame) {
    if (!draft->threads.count)
        cm_draft_add_thread(draft, (cm_str){0}, (cm_str){0});
    if (cm_draft_frame_count(draft) >=
        (draft->frames.count < PLENTY_OF_CALLS ? MOST_CALLS : FEW_CALLS)) {
        CM_VEC_LAST(&draft->threads).thread.truncated = true;
        return;
    }
    const cm_location *name =
        is_stand_in(frame.name.function) ? NULL : cm_report_location(draft->arena, frame.name);
    frame.name = name ? *name : (cm_location){0};
    frame.image = cm_str_clip(frame.image, LONGEST_PATH);
    frame.image_id = cm_str_clip(frame.image_id, CM_MAX_NAME_BYTES);
    CM_VEC_PUSH(&draft->frames, frame);
}

void cm_draft_add_gap(cm_draft *draft) {
    if (cm_draft_frame_count(draft))
        cm_draft_add_frame(draft, (cm_draft_frame){.trust = CM_TRUST_NONE});
}

static bool share_place(const cm_draft_frame *a, const cm_draft_frame *b) {
    if (a->has_address && b->has_address)
        return a->address == b->address;
    return a->has_offset && b->has_offset && a->offset == b->offset &&
           cm_str_equal(a->image, b->image);
}

void cm_draft_add_frame_or_holder(cm_draft *draft, cm_draft_frame frame) {
    size_t before = cm_draft_frame_count(draft);
    cm_draft_add_frame(draft, frame);
    if (!before || cm_draft_frame_count(draft) == before)
        return;
    cm_draft_frame *added = &CM_VEC_LAST(&draft->frames), *innermost = added - 1;
    if (!added->name.function.size)
        return;
    for (size_t left = CM_MIN(before - 1, CM_MAX_INLINE_DEPTH); left && innermost[-1].is_inline;
         left--)
        innermost--;
    // Recursion repeats an address too, and starts again with the same call.
    bool repeats = cm_str_equal(innermost->name.function, added->name.function) &&
                   innermost->name.line == added->name.line;
    added[-1].is_inline = share_place(added - 1, added) && !repeats;
}

bool cm_draft_ends_in_cycle(const cm_draft_frame *frames, size_t count) {
    enum { LEAST_FRAMES = 16, LEAST_ROUNDS = 4 };
    size_t start = count / 4; // What lies above may be the leaf that hit the guard page.
    for (size_t period = 1; count >= LEAST_FRAMES && period * LEAST_ROUNDS <= count - start;
         period++) {
        size_t at = start + period;
        while (at < count && frames[at].address == frames[at - period].address &&
               cm_str_equal(frames[at].name.function, frames[at - period].name.function))
            at++;
        if (at == count)
            return true;
    }
    return false;
}

void cm_draft_add_tag(cm_draft *draft, const char *key, cm_str value) {
    cm_tag tag = {{key, strlen(key)}, value};
    for (size_t i = 0; i < draft->tags.count; i++)
        if (cm_str_equal(draft->tags.items[i].key, tag.key))
            return;
    if (value.size)
        CM_VEC_PUSH(&draft->tags, tag);
}

void cm_draft_add_message(cm_draft *draft, cm_str line) {
    bool is_full = draft->message.size >= MOST_MESSAGE_BYTES;
    draft->crash->truncated |= line.size > (is_full ? 0 : MOST_MESSAGE_BYTES);
    if (!line.size || is_full)
        return;
    cm_buf_add(&draft->message, draft->message.size ? "\n" : "");
    cm_buf_add_str(&draft->message, cm_str_clip(line, MOST_MESSAGE_BYTES));
}

void cm_draft_set_time(cm_draft *draft, cm_str text) {
    int64_t seconds;
    if (cm_clock_parse(text, &seconds))
        draft->crash->timestamp =
            cm_arena_copy(draft->arena, cm_str_of(cm_clock_timestamp(seconds).text));
}

cm_str cm_draft_pair(cm_draft *draft, cm_str first, cm_str second) {
    if (!first.size || !second.size)
        return first.size ? first : second;
    CM_SCOPED(cm_buf) both = {0};
    cm_buf_printf(&both, "%.*s (%.*s)", CM_STR_ARG(first), CM_STR_ARG(second));
    draft->crash->truncated |= both.size < first.size + second.size + strlen(" ()");
    return cm_arena_copy(draft->arena, cm_buf_str(&both));
}

static void place(cm_image_list *images, const cm_draft_frame *given, cm_frame *frame) {
    frame->image = CM_NO_IMAGE;
    frame->address = given->address;
    frame->has_address = given->has_address;
    if (given->has_address)
        cm_image_list_place(images, frame);
    if (frame->image != CM_NO_IMAGE || (!given->image.size && !given->image_id.size))
        return;
    frame->address = given->offset;
    frame->has_address = given->has_offset;
    if (given->image_id.size)
        cm_image_list_place_by_id(images, frame, given->image, given->image_id);
    else
        cm_image_list_place_by_name(images, frame, given->image);
}

// Makes one frame of the first call and those that hold it. Returns how many it took.
static size_t take_frame(cm_draft *draft, const cm_draft_frame *calls, size_t count, bool is_first,
                         cm_frame *frame) {
    size_t inlines = 0;
    while (inlines + 1 < CM_MIN(count, CM_MAX_INLINE_DEPTH) && calls[inlines].is_inline &&
           calls[inlines].name.function.size && calls[inlines + 1].name.function.size)
        inlines++;
    const cm_draft_frame *holder = &calls[inlines];
    *frame = (cm_frame){.trust = (uint8_t)holder->trust,
                        .exact = calls->exact || (is_first && !calls->is_return),
                        .reported_inlines = (uint8_t)inlines};
    if (calls->name.function.size) {
        cm_location *names = CM_ARENA_NEW(draft->arena, cm_location, inlines + 1);
        for (size_t i = 0; i <= inlines; i++)
            names[i] = calls[i].name;
        frame->reported = names;
    }
    place(&draft->reader->images, holder->has_address || holder->image.size ? holder : calls,
          frame);
    return inlines + 1;
}

static cm_thread finish_thread(cm_draft *draft, size_t index) {
    cm_thread thread = draft->threads.items[index].thread;
    size_t at = draft->threads.items[index].first_frame;
    size_t end = index + 1 < draft->threads.count ? draft->threads.items[index + 1].first_frame
                                                  : draft->frames.count;
    thread.frames = CM_ARENA_NEW(draft->arena, cm_frame, CM_MIN(end - at, CM_MAX_FRAMES));
    cm_str *parameters = NULL;
    for (size_t most = CM_MIN(end - at, CM_MAX_FRAMES); at < end && thread.frame_count < most;
         thread.frame_count++) {
        at += take_frame(draft, &draft->frames.items[at], end - at, !thread.frame_count,
                         &thread.frames[thread.frame_count]);
        if (!parameters && draft->frames.items[at - 1].parameters.size)
            thread.parameters = parameters = CM_ARENA_NEW(draft->arena, cm_str, most);
        if (parameters)
            parameters[thread.frame_count] = draft->frames.items[at - 1].parameters;
    }
    thread.truncated |= at < end;
    return thread;
}

static cm_hash hash_content(const cm_draft *draft) {
    const cm_crash *crash = draft->crash;
    const cm_str texts[] = {
        draft->distinguishing_text, crash->timestamp, crash->reason, crash->message, crash->os,
        crash->origin.release};
    CM_SCOPED(cm_buf) all = {0};
    for (size_t i = 0; i < CM_COUNT(texts); i++)
        cm_buf_add_sized(&all, texts[i]);
    cm_buf_add_varint(&all, crash->fault_address);
    for (size_t i = 0; i < crash->tag_count; i++)
        cm_buf_add_sized(&all, crash->tags[i].value);
    for (size_t i = 0; i < crash->thread_count; i++)
        cm_buf_add_sized(&all, crash->threads[i].id);
    for (size_t i = 0; i < draft->frames.count; i++) {
        const cm_draft_frame *frame = &draft->frames.items[i];
        uint64_t names = cm_hash64(frame->name.function, cm_hash64(frame->image, frame->name.line));
        const uint64_t words[] = {htole64(frame->address), htole64(frame->offset),
                                  htole64(cm_hash64(frame->image_id, names))};
        cm_buf_add_bytes(&all, words, sizeof words);
    }
    return cm_hash_str(cm_buf_str(&all));
}

bool cm_draft_finish(cm_draft *draft, cm_error *err) {
    cm_crash *crash = draft->crash;
    cm_image_list *images = &draft->reader->images;
    if (draft->has_too_many_threads)
        return cm_fail(err, CM_TOO_LARGE, "more threads than the limit of %d", CM_MAX_THREADS);
    cm_arch arch = cm_arch_parse(crash->arch);
    if (arch != CM_ARCH_UNKNOWN)
        crash->arch = cm_str_of(cm_arch_name(arch));
    cm_image_list_select(images, 0, images->listed.count, arch);
    crash->thread_count = draft->threads.count;
    crash->threads = CM_ARENA_NEW(draft->arena, cm_thread, crash->thread_count);
    for (size_t i = 0; i < crash->thread_count && images->used.count <= CM_MAX_IMAGES; i++)
        crash->threads[i] = finish_thread(draft, i);
    if (draft->has_too_many_images || images->used.count > CM_MAX_IMAGES)
        return cm_fail(err, CM_TOO_LARGE, "more images than the limit of %d", CM_MAX_IMAGES);
    cm_image_list_finish(images, crash, draft->arena);
    if (crash->crashed >= crash->thread_count)
        crash->crashed = 0;
    crash->tags = CM_ARENA_COPY_VEC(draft->arena, &draft->tags);
    crash->tag_count = draft->tags.count;
    crash->message = cm_arena_copy(draft->arena, cm_buf_str(&draft->message));
    if (draft->overflowed_stack && !cm_crash_overflowed_stack(crash))
        crash->reason = cm_draft_pair(draft, crash->reason, cm_str_of("stack overflow"));
    draft->reader->content_hash = hash_content(draft);
    return true;
}
