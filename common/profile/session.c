#include "profile/session.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/intmap.h"
#include "base/protobuf.h"
#include "model/id.h"
#include "profile/session_fields.h"

enum { PADDED_ID_SIZE = 20, NANOS_A_SECOND = 1000000000 };

typedef struct {
    cm_str build_id;
    int32_t image; // CM_NO_IMAGE until a frame uses it.
} mapping;

typedef struct {
    cm_arena *arena;
    cm_error *err;
    cm_crash *crash;
    cm_profile *profile;
    mapping kernel;
    CM_VEC(mapping) mappings;
    CM_VEC(cm_tag) labels;
    CM_VEC(cm_profile_frame) frames;
    CM_VEC(uint32_t) kernel_stack, user_stack; // Of the trace that is being read.
    cm_intmap frame_numbers;
    size_t all_frames;
} reading;

static void reading_deinit(reading *self) {
    free(self->mappings.items);
    free(self->labels.items);
    free(self->frames.items);
    free(self->kernel_stack.items);
    free(self->user_stack.items);
    cm_intmap_deinit(&self->frame_numbers);
}

// The last value of a field. The message has been checked.
static cm_protobuf_field pick(cm_str message, uint64_t number) {
    cm_protobuf_field field, found = {0};
    for (cm_cursor in = cm_cursor_over(message); cm_protobuf_next(&in, &field);)
        found = field.number == number ? field : found;
    return found;
}

// The kernel pads ids to 20 bytes. Symbol servers know them at the lengths that linkers write.
static cm_str without_padding(cm_str id) {
    static const char zeros[PADDED_ID_SIZE];
    for (size_t size = 8; id.size == PADDED_ID_SIZE && size < id.size; size += 8)
        if (memcmp(id.data + size, zeros, id.size - size) == 0)
            return cm_str_head(id, size);
    return id;
}

static int32_t use_image(reading *self, mapping *used) {
    if (used->image == CM_NO_IMAGE) {
        cm_id hex = cm_id_from_bytes(without_padding(used->build_id));
        cm_str id = cm_arena_copy(self->arena, cm_str_of(hex.hex));
        used->image = (int32_t)self->crash->image_count++;
        self->crash->images[used->image] = (cm_image){.id = id, .code_id = id};
    }
    return used->image;
}

static bool is_same_frame(const cm_profile_frame *a, const cm_profile_frame *b) {
    return a->address == b->address && a->image == b->image && a->is_kernel == b->is_kernel &&
           a->exact == b->exact && cm_str_equal(a->label, b->label);
}

static uint32_t number_of(reading *self, cm_profile_frame frame) {
    const uint64_t words[] = {frame.address,
                              (uint64_t)frame.image << 2 | frame.is_kernel << 1 | frame.exact,
                              frame.label.size ? cm_hash64(frame.label, 0) : 0};
    uint64_t key = cm_hash64((cm_str){(const char *)words, sizeof words}, 0);
    uint32_t *number = cm_intmap_at(&self->frame_numbers, key);
    if (!*number || !is_same_frame(&self->frames.items[*number - 1], &frame)) {
        CM_VEC_PUSH(&self->frames, frame);
        *number = (uint32_t)self->frames.count;
    }
    return *number - 1;
}

static bool has_room(size_t count, cm_profile_stack *trace) {
    trace->truncated |= count == CM_MAX_FRAMES;
    return count < CM_MAX_FRAMES;
}

// The first frame of either stack is where the thread was stopped. The rest are return addresses.
static void add_kernel_frame(reading *self, uint64_t address, cm_profile_stack *trace) {
    if (!has_room(self->kernel_stack.count, trace))
        return;
    uint32_t number = number_of(self, (cm_profile_frame){.address = address,
                                                         .image = use_image(self, &self->kernel),
                                                         .is_kernel = true,
                                                         .exact = !self->kernel_stack.count});
    CM_VEC_PUSH(&self->kernel_stack, number);
}

static bool add_user_frame(reading *self, cm_str message, cm_profile_stack *trace) {
    if (!has_room(self->user_stack.count, trace))
        return true;
    cm_protobuf_field resolved = pick(message, CM_USER_FRAME_RESOLVED);
    cm_profile_frame frame = {.image = CM_NO_IMAGE, .exact = !self->user_stack.count};
    if (resolved.number) {
        uint64_t index = pick(resolved.bytes, CM_RESOLVED_MAPPING_INDEX).value;
        if (index >= self->mappings.count)
            return cm_fail(self->err, CM_MALFORMED,
                           "trace %zu has a frame in mapping %" PRIu64
                           ", and the session lists %zu mappings",
                           self->profile->trace_count, index, self->mappings.count);
        frame.image = use_image(self, &self->mappings.items[index]);
        frame.address = pick(resolved.bytes, CM_RESOLVED_FILE_OFFSET).value;
    } else {
        cm_str placeholder = pick(message, CM_USER_FRAME_PLACEHOLDER).bytes;
        frame.label = pick(placeholder, CM_PLACEHOLDER_LABEL).bytes;
        frame.address = pick(placeholder, CM_PLACEHOLDER_IP).value;
    }
    uint32_t number = number_of(self, frame);
    CM_VEC_PUSH(&self->user_stack, number);
    return true;
}

static bool read_stack(reading *self, cm_str message, cm_profile_stack *trace) {
    self->kernel_stack.count = self->user_stack.count = 0;
    cm_protobuf_field field;
    for (cm_cursor in = cm_cursor_over(message); cm_protobuf_next(&in, &field);) {
        if (field.number == CM_STACK_USER_FRAMES && !add_user_frame(self, field.bytes, trace))
            return false;
        if (field.number != CM_STACK_KERNEL_FRAMES)
            continue;
        if (field.type == CM_WIRE_FIXED64)
            add_kernel_frame(self, field.value, trace);
        for (cm_cursor packed = cm_cursor_over(field.bytes); packed.rest.size;)
            add_kernel_frame(self, cm_cursor_u64(&packed), trace);
    }
    size_t inner = self->kernel_stack.count;
    trace->frame_count = (uint32_t)(inner + self->user_stack.count);
    trace->frames = CM_ARENA_NEW(self->arena, uint32_t, trace->frame_count);
    for (size_t i = 0; i < trace->frame_count; i++)
        trace->frames[i] =
            i < inner ? self->kernel_stack.items[i] : self->user_stack.items[i - inner];
    return true;
}

static bool check_limit(reading *self, uint64_t count, uint64_t most, const char *what) {
    return count <= most ||
           cm_fail(self->err, CM_TOO_LARGE, "the session has more than the limit of %" PRIu64 " %s",
                   most, what);
}

static bool read_trace(reading *self, cm_str message) {
    cm_profile_stack trace = {.on_cpu = pick(message, CM_COUNTED_ON_CPU).value,
                              .off_cpu = pick(message, CM_COUNTED_OFF_CPU).value};
    if (!read_stack(self, pick(message, CM_COUNTED_TRACE).bytes, &trace))
        return false;
    self->profile->traces[self->profile->trace_count++] = trace;
    self->all_frames += trace.frame_count;
    self->profile->sample_count +=
        CM_MIN(trace.on_cpu, CM_MAX_SAMPLES + 1) + CM_MIN(trace.off_cpu, CM_MAX_SAMPLES + 1);
    return check_limit(self, self->all_frames, CM_MAX_PROFILE_FRAMES, "frames") &&
           check_limit(self, self->profile->sample_count, CM_MAX_SAMPLES, "samples");
}

static void set_label(reading *self, cm_str key, cm_str value) {
    size_t index = 0;
    while (index < self->labels.count && !cm_str_equal(self->labels.items[index].key, key))
        index++;
    if (index == self->labels.count)
        CM_VEC_PUSH(&self->labels, (cm_tag){.key = key});
    self->labels.items[index].value = value;
}

static bool read_metadata(reading *self, cm_str message) {
    cm_profile *profile = self->profile;
    profile->pid = pick(message, CM_METADATA_PID).value;
    cm_str kernel = pick(message, CM_METADATA_KERNEL).bytes;
    profile->kernel_release = pick(kernel, CM_KERNEL_RELEASE).bytes;
    self->kernel.build_id = pick(kernel, CM_KERNEL_BUILD_ID).bytes;
    cm_protobuf_field place = pick(kernel, CM_KERNEL_PLACE);
    *(place.type == CM_WIRE_FIXED64 ? &profile->text_address : &profile->kaslr_offset) =
        place.value;
    size_t count = 0;
    cm_protobuf_field field;
    for (cm_cursor in = cm_cursor_over(message); cm_protobuf_next(&in, &field);) {
        if (field.number == CM_METADATA_COMM)
            set_label(self, cm_str_of("comm"), field.bytes);
        else if (field.number == CM_METADATA_LABELS)
            set_label(self, pick(field.bytes, CM_LABEL_KEY).bytes,
                      pick(field.bytes, CM_LABEL_VALUE).bytes);
        count += field.number == CM_METADATA_COMM || field.number == CM_METADATA_LABELS;
        if (!check_limit(self, count, CM_MAX_LABELS, "labels"))
            return false;
    }
    return true;
}

static void read_times(reading *self, cm_str session) {
    cm_str duration = pick(session, CM_SESSION_DURATION).bytes;
    uint64_t seconds = pick(duration, CM_TIME_SECONDS).value;
    uint64_t nanos = pick(duration, CM_TIME_NANOS).value;
    if (seconds <= UINT32_MAX && nanos < NANOS_A_SECOND)
        self->profile->duration_nanos = seconds * NANOS_A_SECOND + nanos;
    self->profile->period_nanos = pick(session, CM_SESSION_PERIOD).value;
    int64_t start = (int64_t)pick(pick(session, CM_SESSION_START).bytes, CM_TIME_SECONDS).value;
    if (start > 0)
        self->crash->timestamp =
            cm_arena_copy(self->arena, cm_str_of(cm_clock_timestamp(start).text));
}

static bool read_description(reading *self, cm_str session) {
    cm_profile *profile = self->profile;
    self->crash->origin.id = pick(session, CM_SESSION_ID).bytes;
    profile->tenant = pick(session, CM_SESSION_TENANT).bytes;
    profile->service = pick(session, CM_SESSION_SERVICE).bytes;
    profile->claimed_sample_count = pick(session, CM_SESSION_TOTAL).value;
    cm_str pressure = pick(pick(session, CM_SESSION_SOURCE).bytes, CM_SOURCE_PSI).bytes;
    profile->trigger = cm_str_of(cm_resource_name(pick(pressure, CM_PSI_RESOURCE).value));
    read_times(self, session);
    cm_protobuf_field field;
    for (cm_cursor in = cm_cursor_over(session); cm_protobuf_next(&in, &field);)
        if (field.number == CM_SESSION_MAPPINGS)
            CM_VEC_PUSH(&self->mappings,
                        (mapping){pick(field.bytes, CM_MAPPING_BUILD_ID).bytes, CM_NO_IMAGE});
    return read_metadata(self, pick(session, CM_SESSION_METADATA).bytes);
}

// Encoders write a map in any order, and one session must give one result.
static int compare_labels(const void *left, const void *right) {
    return cm_str_compare(((const cm_tag *)left)->key, ((const cm_tag *)right)->key);
}

// Counts the traces and the mappings, and makes room for what they give.
static bool make_room(reading *self, cm_str session) {
    size_t traces = 0, mappings = 0;
    cm_protobuf_field field;
    for (cm_cursor in = cm_cursor_over(session); cm_protobuf_next(&in, &field);) {
        traces += field.number == CM_SESSION_TRACES;
        mappings += field.number == CM_SESSION_MAPPINGS;
        if (!check_limit(self, traces, CM_MAX_TRACES, "traces") ||
            !check_limit(self, mappings, CM_MAX_IMAGES, "mappings"))
            return false;
    }
    self->profile->traces = CM_ARENA_NEW(self->arena, cm_profile_stack, traces);
    self->crash->images = CM_ARENA_NEW(self->arena, cm_image, mappings + 1); // With the kernel.
    return true;
}

bool cm_session_read(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                     cm_error *err) {
    (void)reader;
    cm_profile *profile = CM_ARENA_NEW(arena, cm_profile, 1);
    CM_SCOPED(reading) self = {arena, err, crash, profile, .kernel.image = CM_NO_IMAGE};
    if (!make_room(&self, bytes) || !cm_session_check(bytes, err) ||
        !read_description(&self, bytes))
        return false;
    cm_protobuf_field field;
    for (cm_cursor in = cm_cursor_over(bytes); cm_protobuf_next(&in, &field);)
        if (field.number == CM_SESSION_TRACES && !read_trace(&self, field.bytes))
            return false;
    CM_VEC_SORT(&self.labels, compare_labels);
    crash->tags = CM_ARENA_COPY_VEC(arena, &self.labels);
    crash->tag_count = self.labels.count;
    crash->profile = profile;
    profile->frames = CM_ARENA_COPY_VEC(arena, &self.frames);
    profile->frame_count = self.frames.count;
    profile->kernel_image = self.kernel.image;
    return true;
}

// Protobuf has no magic number, and text that starts with a line break starts as an id does.
bool cm_session_probe(cm_str bytes) {
    cm_cursor in = cm_cursor_over(bytes);
    cm_protobuf_field field;
    if (!cm_protobuf_next(&in, &field) || field.number > CM_SESSION_START)
        return false;
    bool has_id = field.number == CM_SESSION_ID && field.bytes.size;
    for (size_t i = 0; has_id && i < field.bytes.size; i++)
        has_id = (uint8_t)field.bytes.data[i] > ' ';
    // The keys of `source` and `metadata` are control characters.
    if (has_id && (cm_str_starts(in.rest, "\x12") || cm_str_starts(in.rest, "\x1a")))
        return true;
    cm_error ignored;
    return cm_session_check(bytes, &ignored) && (has_id || pick(bytes, CM_SESSION_TRACES).number ||
                                                 pick(bytes, CM_SESSION_METADATA).number);
}

const cm_report_format cm_format_session = {.probe = cm_session_probe, .read = cm_session_read};
