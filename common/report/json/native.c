// crashmill's own JSON event: schemas/event.schema.json.
#include "base/clock.h"
#include "report/format.h"
#include "report/json/event_context.h"
#include "report/json/event_scan.h"

// Keys come in any order, so frames are tied to images only once everything has been read.
typedef struct {
    cm_thread thread;
    cm_str *image_names; // For each frame, where any frame has one.
    size_t first_image, image_count;
    bool has_images, crashed;
} draft;

typedef struct {
    cm_json *json;
    cm_image_list *images;
    cm_arena *arena;
    cm_crash *crash;
    cm_error *err;
    bool has_threads, has_context;
    size_t first_image, image_count;
    CM_VEC(draft) threads;
    CM_VEC(cm_tag) tags;
    cm_listed_image *image;
    const char *stand_in; // The token that stands for the scanned images, until it is met.
    cm_location given;
    bool has_image_names;
    size_t frame_count;
    cm_frame *frames; // Room for a whole thread.
    cm_str *image_names;
    bool *is_inline;
} reader;

static bool expected(const reader *from, const cm_json_value *value, const char *what) {
    if (cm_json_is_scalar(value))
        cm_error_set(from->err, CM_MALFORMED, "expected %s, not '%.*s'", what,
                     CM_STR_ARG(value->text));
    else
        cm_error_set(from->err, CM_MALFORMED, "expected %s, not an %s", what,
                     value->type == CM_JSON_ARRAY ? "array" : "object");
    if (value->key.size)
        cm_error_prefix(from->err, "\"%.*s\"", CM_STR_ARG(value->key));
    return false;
}

static bool enter(reader *from, const cm_json_value *value, cm_json_type type,
                  cm_json_visit visit) {
    if (value->type != type)
        return expected(from, value, type == CM_JSON_ARRAY ? "an array" : "an object");
    return cm_json_enter(from->json, value, visit, from);
}

static bool read_text(const reader *from, const cm_json_value *value, cm_str *text) {
    *text = value->text;
    return cm_json_is_scalar(value) || expected(from, value, "a string");
}

static bool read_number(const reader *from, const cm_json_value *value, uint64_t *number) {
    bool ok = value->type == CM_JSON_NUMBER ? cm_str_to_decimal(value->text, number)
                                            : value->type == CM_JSON_STRING &&
                                                  cm_str_to_hex(cm_str_trim(value->text), number);
    return ok || expected(from, value, "a hex string or an integer, of at most 64 bits");
}

static bool read_flag(const reader *from, const cm_json_value *value, bool *flag) {
    *flag = cm_str_is_nocase(value->text, "true") || cm_str_is(value->text, "1");
    return *flag || cm_str_is_nocase(value->text, "false") || cm_str_is(value->text, "0") ||
           expected(from, value, "true or false");
}

static bool read_image_field(const cm_json_value *value, void *context) {
    reader *from = context;
    cm_listed_image *image = from->image;
    if (value->type == CM_JSON_NULL)
        return true;
    if (cm_json_key_is(value, "id"))
        return read_text(from, value, &image->id);
    if (cm_json_key_is(value, "name"))
        return read_text(from, value, &image->path);
    if (cm_json_key_is(value, "base"))
        return image->has_base = read_number(from, value, &image->base);
    if (cm_json_key_is(value, "size"))
        return read_number(from, value, &image->size);
    if (cm_json_key_is(value, "code_id"))
        return read_text(from, value, &image->code_id);
    return !cm_json_key_is(value, "debug_file") || read_text(from, value, &image->debug_file);
}

// Most of an event's bytes are these four fields of its images.
static bool read_image_fields(reader *from, const cm_json_value *value) {
    enum { NAME, ID, BASE, SIZE, COUNT };
    static const cm_str keys[] = {CM_LITERAL("name"), CM_LITERAL("id"), CM_LITERAL("base"),
                                  CM_LITERAL("size")};
    cm_json_value picked[COUNT];
    cm_listed_image *image = from->image;
    if (value->type != CM_JSON_OBJECT)
        return expected(from, value, "an object");
    if (!cm_json_pick(from->json, value, keys, picked, COUNT, read_image_field, from))
        return false;
    image->path = picked[NAME].type ? picked[NAME].text : image->path;
    image->id = picked[ID].type ? picked[ID].text : image->id;
    image->has_base |= picked[BASE].type != CM_JSON_NULL;
    return (!picked[BASE].type || read_number(from, &picked[BASE], &image->base)) &&
           (!picked[SIZE].type || read_number(from, &picked[SIZE], &image->size));
}

static bool read_image(const cm_json_value *value, void *context) {
    reader *from = context;
    if (value->type == CM_JSON_NULL)
        return true;
    if (from->stand_in && value->text.data == from->stand_in) {
        from->stand_in = NULL;
        return true;
    }
    if (from->images->listed.count == CM_MAX_IMAGES)
        return cm_fail(from->err, CM_TOO_LARGE, "more images than the limit of %d", CM_MAX_IMAGES);
    CM_VEC_PUSH(&from->images->listed, (cm_listed_image){0});
    from->image = &CM_VEC_LAST(&from->images->listed);
    return read_image_fields(from, value) ||
           cm_fail_in(from->err, "image %zu", from->images->listed.count - 1);
}

static bool read_images(reader *from, const cm_json_value *value, size_t *first, size_t *count) {
    *first = from->stand_in ? 0 : from->images->listed.count;
    bool ok = enter(from, value, CM_JSON_ARRAY, read_image);
    *count = from->images->listed.count - *first;
    return ok && !from->stand_in;
}

// An absolute address, or an image's name and an offset.
static bool read_place(reader *from, const cm_json_value *value) {
    cm_frame *frame = &from->frames[from->frame_count];
    frame->has_address = true;
    if (value->type != CM_JSON_STRING)
        return read_number(from, value, &frame->address);
    if (cm_str_to_hex(value->text, &frame->address))
        return true;
    size_t split = value->text.size;
    while (split && value->text.data[split - 1] != '!' && value->text.data[split - 1] != '+')
        split--;
    cm_str name = cm_str_trim(cm_str_head(value->text, split ? split - 1 : 0));
    from->image_names[from->frame_count] = name;
    from->has_image_names = true;
    return ((name.size || !split) &&
            cm_str_to_hex(cm_str_trim(cm_str_skip(value->text, split)), &frame->address)) ||
           expected(from, value, "a hex address of at most 64 bits, or IMAGE!0xOFFSET");
}

static uint32_t line_of(const cm_json_value *value) {
    uint64_t line;
    return cm_str_to_decimal(value->text, &line) && line <= INT32_MAX ? (uint32_t)line : 0;
}

static bool read_frame_field(const cm_json_value *value, void *context) {
    reader *from = context;
    cm_frame *frame = &from->frames[from->frame_count];
    if (value->type == CM_JSON_NULL)
        return true;
    if (cm_json_key_is(value, "address"))
        return read_place(from, value);
    if (cm_json_key_is(value, "function"))
        return read_text(from, value, &from->given.function);
    if (cm_json_key_is(value, "file"))
        return read_text(from, value, &from->given.file);
    if (cm_json_key_is(value, "exact"))
        return read_flag(from, value, &frame->exact);
    if (cm_json_key_is(value, "inline"))
        return read_flag(from, value, &from->is_inline[from->frame_count]);
    if (cm_json_key_is(value, "trust"))
        frame->trust = (uint8_t)cm_trust_parse(value->text);
    else if (cm_json_key_is(value, "line"))
        from->given.line = line_of(value);
    else if (cm_json_key_is(value, "function_line"))
        from->given.function_line = line_of(value);
    return true;
}

static bool read_frame(const cm_json_value *value, void *context) {
    reader *from = context;
    if (from->frame_count == CM_MAX_FRAMES) {
        CM_VEC_LAST(&from->threads).thread.truncated = true;
        return true;
    }
    cm_frame *frame = &from->frames[from->frame_count];
    *frame = (cm_frame){.image = CM_NO_IMAGE};
    from->image_names[from->frame_count] = (cm_str){0};
    from->is_inline[from->frame_count] = false;
    bool ok = true;
    if (value->type == CM_JSON_OBJECT) {
        from->given = (cm_location){0};
        ok = cm_json_enter(from->json, value, read_frame_field, from);
        frame->reported = cm_report_location(from->arena, from->given);
    } else if (value->type != CM_JSON_NULL) {
        ok = read_place(from, value);
    }
    if (!ok)
        return cm_fail_in(from->err, "frame %zu", from->frame_count);
    frame->exact |= from->frame_count++ == 0;
    return true;
}

// Makes one frame of each run of inlined calls and the frame that holds them.
static void join_inlined_calls(reader *from) {
    size_t kept = 0;
    for (size_t first = 0, last; first < from->frame_count; first = last + 1) {
        const cm_frame *frames = from->frames;
        last = first;
        while (last + 1 < CM_MIN(from->frame_count, first + CM_MAX_INLINE_DEPTH) &&
               from->is_inline[last] && frames[last].reported && frames[last + 1].reported)
            last++;
        size_t placed = frames[last].has_address ? last : first;
        cm_frame joined = frames[placed];
        if (last > first) {
            cm_location *names = CM_ARENA_NEW(from->arena, cm_location, last - first + 1);
            for (size_t i = first; i <= last; i++)
                names[i - first] = *frames[i].reported;
            joined.reported = names;
            joined.reported_inlines = (uint8_t)(last - first);
            joined.exact |= frames[first].exact;
        }
        from->image_names[kept] = from->image_names[placed];
        from->frames[kept++] = joined;
    }
    from->frame_count = kept;
}

static bool read_frames(reader *from, const cm_json_value *value, draft *into) {
    from->has_image_names = false;
    from->frame_count =
        value->type == CM_JSON_ARRAY
            ? cm_scan_frames(cm_json_text_from(from->json, value), from->frames, CM_MAX_FRAMES)
            : 0;
    if (from->frame_count)
        cm_json_skip(from->json, value);
    else if (enter(from, value, CM_JSON_ARRAY, read_frame))
        join_inlined_calls(from);
    else
        return false;
    size_t count = into->thread.frame_count = from->frame_count;
    into->thread.frames = cm_arena_duplicate(from->arena, from->frames, count * sizeof(cm_frame));
    into->image_names = from->has_image_names ? cm_arena_duplicate(from->arena, from->image_names,
                                                                   count * sizeof(cm_str))
                                              : NULL;
    return true;
}

static bool read_thread_field(const cm_json_value *value, void *context) {
    reader *from = context;
    draft *into = &CM_VEC_LAST(&from->threads);
    uint64_t number;
    if (value->type == CM_JSON_NULL)
        return true;
    if (cm_json_key_is(value, "frames"))
        return read_frames(from, value, into);
    if (cm_json_key_is(value, "crashed"))
        return read_flag(from, value, &into->crashed);
    if (cm_json_key_is(value, "name"))
        return read_text(from, value, &into->thread.name);
    if (cm_json_key_is(value, "called_from") && cm_json_is_scalar(value))
        into->thread.called_from = value->text;
    if (cm_json_key_is(value, "images"))
        return into->has_images = read_images(from, value, &into->first_image, &into->image_count);
    if (!cm_json_key_is(value, "id"))
        return true;
    cm_str digits = value->text;
    cm_str_eat(&digits, "-");
    into->thread.id_is_number = value->type == CM_JSON_NUMBER &&
                                cm_str_to_decimal(digits, &number) &&
                                (digits.size == 1 || digits.data[0] != '0');
    return read_text(from, value, &into->thread.id);
}

static bool read_thread(const cm_json_value *value, void *context) {
    reader *from = context;
    if (value->type == CM_JSON_NULL)
        return true;
    if (from->threads.count == CM_MAX_THREADS)
        return cm_fail(from->err, CM_TOO_LARGE, "more threads than the limit of %d",
                       CM_MAX_THREADS);
    CM_VEC_PUSH(&from->threads, (draft){0});
    return enter(from, value, CM_JSON_OBJECT, read_thread_field) ||
           cm_fail_in(from->err, "thread %zu", from->threads.count - 1);
}

static bool read_tag(const cm_json_value *value, void *context) {
    reader *from = context;
    if (value->type != CM_JSON_NULL && cm_json_is_scalar(value))
        CM_VEC_PUSH(&from->tags, (cm_tag){value->key, value->text});
    return true;
}

static bool read_timestamp(reader *from, const cm_json_value *value) {
    enum { MOST_DIGITS_OF_SECONDS = 11 };
    cm_str whole = cm_str_head(value->text, cm_str_find(value->text, "."));
    uint64_t seconds;
    while (whole.size > MOST_DIGITS_OF_SECONDS) // Milliseconds or finer.
        whole.size -= 3;
    if (value->type != CM_JSON_NUMBER || !cm_str_to_decimal(whole, &seconds))
        return read_text(from, value, &from->crash->timestamp);
    from->crash->timestamp =
        cm_arena_copy(from->arena, cm_str_of(cm_clock_timestamp((int64_t)seconds).text));
    return true;
}

static bool read_event_field(const cm_json_value *value, void *context) {
    reader *from = context;
    cm_crash *crash = from->crash;
    if (value->type == CM_JSON_NULL)
        return true;
    if (cm_json_key_is(value, "threads"))
        return from->has_threads = enter(from, value, CM_JSON_ARRAY, read_thread);
    if (cm_json_key_is(value, "images"))
        return read_images(from, value, &from->first_image, &from->image_count);
    if (cm_json_key_is(value, "tags"))
        return enter(from, value, CM_JSON_OBJECT, read_tag);
    if (cm_json_key_is(value, "fault_address"))
        return crash->has_fault_address = read_number(from, value, &crash->fault_address);
    if (cm_json_key_is(value, "timestamp"))
        return read_timestamp(from, value);
    if (cm_json_key_is(value, "fingerprint") || cm_json_key_is(value, "breadcrumbs"))
        return from->has_context = value->type == CM_JSON_ARRAY || value->type == CM_JSON_OBJECT ||
                                   cm_fail(from->err, CM_MALFORMED, "\"%.*s\" must be a list",
                                           CM_STR_ARG(value->key));
    if (cm_json_key_is(value, "kind"))
        return !value->text.size || cm_kind_parse(value->text, &crash->kind) ||
               cm_fail(from->err, CM_MALFORMED,
                       "\"kind\" is '%.*s', and not one of: " CM_KIND_NAMES,
                       CM_STR_ARG(value->text));
    const cm_json_field texts[] = {
        {"id", &crash->origin.id},
        {"project", &crash->origin.project},
        {"release", &crash->origin.release},
        {"user", &crash->origin.user},
        {"received_at", &crash->origin.received_at},
        {"arch", &crash->arch},
        {"os", &crash->os},
        {"reason", &crash->reason},
        {"message", &crash->message},
    };
    for (size_t i = 0; i < CM_COUNT(texts); i++)
        if (cm_json_key_is(value, texts[i].key))
            return read_text(from, value, texts[i].text);
    return true;
}

static void place_frames(cm_image_list *images, const draft *thread) {
    if (!thread->image_names)
        cm_image_list_place_all(images, thread->thread.frames, thread->thread.frame_count);
    for (size_t i = 0; thread->image_names && i < thread->thread.frame_count; i++) {
        cm_frame *frame = &thread->thread.frames[i];
        if (thread->image_names[i].size)
            cm_image_list_place_by_name(images, frame, thread->image_names[i]);
        else if (frame->has_address)
            cm_image_list_place(images, frame);
    }
}

static void finish(reader *from) {
    cm_crash *crash = from->crash;
    cm_arch arch = cm_arch_parse(crash->arch);
    crash->thread_count = from->threads.count;
    crash->threads = CM_ARENA_NEW(from->arena, cm_thread, crash->thread_count);
    cm_image_list_select(from->images, from->first_image, from->image_count, arch);
    for (size_t i = 0; i < crash->thread_count; i++) {
        const draft *each = &from->threads.items[i];
        crash->threads[i] = each->thread;
        if (each->crashed && !from->threads.items[crash->crashed].crashed)
            crash->crashed = i;
        if (!each->has_images)
            place_frames(from->images, each);
    }
    for (size_t i = 0; i < crash->thread_count; i++) {
        const draft *each = &from->threads.items[i];
        if (each->has_images) {
            cm_image_list_select(from->images, each->first_image, each->image_count, arch);
            place_frames(from->images, each);
        }
    }
    cm_image_list_finish(from->images, crash, from->arena);
    crash->tags = CM_ARENA_COPY_VEC(from->arena, &from->tags);
    crash->tag_count = from->tags.count;
}

static bool read_event(cm_report_reader *shared, cm_str bytes, const char *stand_in,
                       cm_arena *arena, cm_crash *crash, cm_error *err) {
    cm_frame frames[CM_MAX_FRAMES];
    cm_str image_names[CM_MAX_FRAMES];
    bool is_inline[CM_MAX_FRAMES];
    reader from = {.json = shared->json,
                   .images = &shared->images,
                   .arena = arena,
                   .crash = crash,
                   .err = err,
                   .stand_in = stand_in,
                   .frames = frames,
                   .image_names = image_names,
                   .is_inline = is_inline};
    bool ok = cm_json_read_object(from.json, bytes, arena, read_event_field, &from, err) &&
              !from.stand_in;
    if (ok && !from.has_threads)
        ok = cm_fail(err, CM_MALFORMED, "the event has no \"threads\"");
    if (ok)
        finish(&from);
    if (ok && from.has_context) {
        const cm_json_node *event = cm_json_tree_read(
            from.json, bytes, (const char *[]){"threads", "images", "tags", NULL}, arena, err);
        if ((ok = event != NULL))
            cm_event_context_read(event, arena, crash);
    }
    free(from.threads.items);
    free(from.tags.items);
    return ok;
}

// One token takes the scanned images' place. If anything is amiss, the whole text is read, so that
// errors name the right place.
static bool read_native(cm_report_reader *shared, cm_str bytes, cm_arena *arena, cm_crash *crash,
                        cm_error *err) {
    cm_str scanned = cm_scan_images(bytes, &shared->images);
    if (scanned.size) {
        size_t before = (size_t)(scanned.data - bytes.data), size = bytes.size - scanned.size + 2;
        char *rest = memcpy(cm_arena_take(arena, size), bytes.data, before);
        rest[before] = '0';
        rest[before + 1] = ' ';
        memcpy(rest + before + 2, scanned.data + scanned.size, size - before - 2);
        if (read_event(shared, (cm_str){rest, size}, rest + before, arena, crash, err))
            return true;
        cm_image_list_clear(&shared->images);
        *crash = (cm_crash){0};
    }
    return read_event(shared, bytes, NULL, arena, crash, err);
}

const cm_report_format cm_format_native = {cm_report_starts_with_brace, read_native};
