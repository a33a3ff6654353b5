#include "profile/flame/stacks.h"

#include <inttypes.h>

#include "base/string_map.h"
#include "profile/result.h"

typedef struct {
    cm_str name, id, symbols, assumed_offsets;
} listed_image;

typedef struct {
    cm_str function, file, line, label, image, offset, file_offset, kernel, is_inline;
} listed_frame;

typedef struct {
    uint64_t on_cpu, off_cpu;
    size_t first, count; // In `indexes`.
} listed_trace;

// A result's members may come in any order, so all are read before any is used.
typedef struct {
    cm_json *json;
    cm_error *err;
    cm_str schema, id, received_at;
    uint64_t duration_nanos, period_nanos;
    CM_VEC(listed_image) images;
    CM_VEC(listed_frame) frames;
    CM_VEC(listed_trace) traces;
    CM_VEC(uint64_t) indexes;
    listed_trace dropped;
    cm_arena arena;
} listing;

static void listing_deinit(listing *self) {
    free(self->images.items);
    free(self->frames.items);
    free(self->traces.items);
    free(self->indexes.items);
    cm_arena_deinit(&self->arena);
}

void cm_stacks_deinit(cm_stacks *stacks) {
    cm_string_set *sets[] = {&stacks->texts,  &stacks->images, &stacks->frames,
                             &stacks->stacks, &stacks->seen,   &stacks->warnings};
    for (size_t i = 0; i < CM_COUNT(sets); i++)
        cm_string_set_deinit(sets[i]);
    free(stacks->counts.items);
}

static bool enter(listing *self, const cm_json_value *value, cm_json_type type, cm_json_visit visit,
                  void *context) {
    if (value->type != type)
        return cm_fail(self->err, CM_MALFORMED, "the profile result has %s where an %s belongs",
                       cm_json_is_scalar(value) ? "a plain value" : "the wrong brackets",
                       type == CM_JSON_ARRAY ? "array" : "object");
    return cm_json_enter(self->json, value, visit, context);
}

// Some tools write every number as a float.
static bool to_number(cm_str text, uint64_t *number) {
    text.size -= cm_str_ends(text, ".0") ? 2 : 0;
    return cm_str_to_decimal(text, number);
}

static bool read_number(listing *self, const cm_json_value *value, uint64_t *number) {
    return to_number(value->text, number) ||
           cm_fail(self->err, CM_MALFORMED, "the profile result has '%.*s' where a count belongs",
                   CM_STR_ARG(value->text));
}

static bool read_image(const cm_json_value *value, void *context) {
    listing *self = context;
    listed_image image = {0};
    cm_json_field fields[] = {{"name", &image.name},
                              {"id", &image.id},
                              {"symbols", &image.symbols},
                              {"assumed_offsets", &image.assumed_offsets},
                              {0}};
    bool ok = enter(self, value, CM_JSON_OBJECT, cm_json_pick_field, fields);
    CM_VEC_PUSH(&self->images, image);
    return ok;
}

static bool read_frame(const cm_json_value *value, void *context) {
    listing *self = context;
    listed_frame frame = {0};
    cm_json_field fields[] = {
        {"function", &frame.function},
        {"file", &frame.file},
        {"line", &frame.line},
        {"label", &frame.label},
        {"image", &frame.image},
        {"offset", &frame.offset},
        {"file_offset", &frame.file_offset},
        {"kernel", &frame.kernel},
        {"inline", &frame.is_inline},
        {0},
    };
    bool ok = enter(self, value, CM_JSON_OBJECT, cm_json_pick_field, fields);
    CM_VEC_PUSH(&self->frames, frame);
    return ok;
}

static bool read_index(const cm_json_value *value, void *context) {
    listing *self = context;
    CM_VEC_PUSH(&self->indexes, 0);
    return read_number(self, value, &CM_VEC_LAST(&self->indexes));
}

static bool read_trace_member(const cm_json_value *value, void *context) {
    listing *self = context;
    if (cm_json_key_is(value, "on_cpu"))
        return read_number(self, value, &CM_VEC_LAST(&self->traces).on_cpu);
    if (cm_json_key_is(value, "off_cpu"))
        return read_number(self, value, &CM_VEC_LAST(&self->traces).off_cpu);
    return !cm_json_key_is(value, "frames") || enter(self, value, CM_JSON_ARRAY, read_index, self);
}

static bool read_trace(const cm_json_value *value, void *context) {
    listing *self = context;
    CM_VEC_PUSH(&self->traces, (listed_trace){.first = self->indexes.count});
    bool ok = enter(self, value, CM_JSON_OBJECT, read_trace_member, self);
    CM_VEC_LAST(&self->traces).count = self->indexes.count - CM_VEC_LAST(&self->traces).first;
    return ok;
}

static bool read_member(const cm_json_value *value, void *context) {
    listing *self = context;
    if (cm_json_key_is(value, "images"))
        return enter(self, value, CM_JSON_ARRAY, read_image, self);
    if (cm_json_key_is(value, "frames"))
        return enter(self, value, CM_JSON_ARRAY, read_frame, self);
    if (cm_json_key_is(value, "traces"))
        return enter(self, value, CM_JSON_ARRAY, read_trace, self);
    if (cm_json_key_is(value, "duration_nanos"))
        return read_number(self, value, &self->duration_nanos);
    if (cm_json_key_is(value, "sample_period_nanos"))
        return read_number(self, value, &self->period_nanos);
    if (cm_json_key_is(value, "dropped")) { // It has a trace's counts.
        if (!read_trace(value, self))
            return false;
        self->dropped = self->traces.items[--self->traces.count];
    }
    return cm_json_pick_field(value, (cm_json_field[]){{"schema", &self->schema},
                                                       {"id", &self->id},
                                                       {"received_at", &self->received_at},
                                                       {0}});
}

static const listed_image *image_of(const listing *self, const listed_frame *frame) {
    uint64_t index;
    return to_number(frame->image, &index) && index < self->images.count
               ? &self->images.items[index]
               : NULL;
}

static uint64_t weight_of(const listed_trace *trace) {
    return CM_MIN(trace->on_cpu, CM_MAX_SAMPLES + 1) + CM_MIN(trace->off_cpu, CM_MAX_SAMPLES + 1);
}

static bool check(const listing *self, uint64_t samples) {
    if (!cm_str_is(self->schema, CM_PROFILE_SCHEMA))
        return cm_fail(self->err, CM_UNSUPPORTED, "the result is %.*s; this crashmill reads %s",
                       CM_STR_ARG(self->schema), CM_PROFILE_SCHEMA);
    for (size_t i = 0; i < self->indexes.count; i++)
        if (self->indexes.items[i] >= self->frames.count)
            return cm_fail(self->err, CM_MALFORMED,
                           "a trace has frame %" PRIu64 ", and the result lists %zu frames",
                           self->indexes.items[i], self->frames.count);
    samples += weight_of(&self->dropped);
    for (size_t i = 0; i < self->traces.count && samples <= CM_MAX_SAMPLES; i++)
        samples += weight_of(&self->traces.items[i]);
    return samples <= CM_MAX_SAMPLES ||
           cm_fail(self->err, CM_TOO_LARGE, "there are more than the limit of %" PRIu64 " samples",
                   CM_MAX_SAMPLES);
}

// Frames with no name are merged by image, as perf's are. Each address alone would be too narrow to
// see.
static uint32_t stand_in(cm_stacks *stacks, const listed_frame *frame, const listed_image *image) {
    cm_str word = frame->label;
    if (cm_str_is(frame->kernel, "true"))
        word = cm_str_of("kernel");
    else if (image)
        word = cm_str_or(image->name, image->id);
    bool has_brackets = cm_str_starts(word, "[");
    CM_SCOPED(cm_buf) name = {0};
    cm_buf_add(&name, has_brackets ? "" : "[");
    cm_buf_add_str(&name, cm_str_or(word, cm_str_of("unknown")));
    cm_buf_add(&name, has_brackets ? "" : "]");
    return cm_string_set_add(&stacks->texts, cm_buf_str(&name));
}

static uint32_t add_frame(cm_stacks *stacks, const listed_frame *listed,
                          const listed_image *image) {
    uint64_t line;
    cm_stack_frame frame = {
        .function = listed->function.size ? cm_string_set_add(&stacks->texts, listed->function)
                                          : stand_in(stacks, listed, image),
        .file = cm_string_set_add(&stacks->texts, listed->file),
        .line = to_number(listed->line, &line) ? (uint32_t)line : 0,
        .is_kernel = cm_str_is(listed->kernel, "true"),
        .is_inline = cm_str_is(listed->is_inline, "true"),
        .is_resolved = listed->function.size > 0,
    };
    cm_str_to_hex(cm_str_or(listed->offset, listed->file_offset), &frame.offset);
    if (image) {
        cm_stack_image texts = {cm_string_set_add(&stacks->texts, image->name),
                                cm_string_set_add(&stacks->texts, image->id)};
        frame.image = cm_string_set_add(&stacks->images, CM_BYTES_OF(texts));
    }
    return cm_string_set_add(&stacks->frames, CM_BYTES_OF(frame));
}

static void count(cm_stacks *stacks, const listing *self, const listed_trace *trace,
                  cm_str frames) {
    uint64_t on_cpu = stacks->without_on_cpu ? 0 : trace->on_cpu;
    uint64_t off_cpu = stacks->without_off_cpu ? 0 : trace->off_cpu;
    if (!on_cpu && !off_cpu)
        return;
    uint32_t number = cm_string_set_add(&stacks->stacks, frames);
    if (number > stacks->counts.count)
        CM_VEC_PUSH(&stacks->counts, (cm_stack_counts){0});
    cm_stack_counts *counts = &stacks->counts.items[number - 1];
    counts->on_cpu += on_cpu;
    counts->off_cpu += off_cpu;
    counts->cpu_nanos += on_cpu * self->period_nanos;
    stacks->sample_count += on_cpu + off_cpu;
}

static void count_under(cm_stacks *stacks, const listing *self, const listed_trace *trace,
                        const char *label) {
    uint32_t frame = add_frame(stacks, &(listed_frame){.label = cm_str_of(label)}, NULL);
    count(stacks, self, trace, CM_BYTES_OF(frame));
}

static void add_traces(cm_stacks *stacks, listing *self) {
    uint32_t *numbers = CM_ARENA_NEW(&self->arena, uint32_t, self->frames.count);
    for (size_t i = 0; i < self->frames.count; i++)
        numbers[i] =
            add_frame(stacks, &self->frames.items[i], image_of(self, &self->frames.items[i]));
    CM_SCOPED(cm_buf) frames = {0};
    for (size_t i = 0; i < self->traces.count; i++, frames.size = 0) {
        const listed_trace *trace = &self->traces.items[i];
        for (size_t at = trace->first; at < trace->first + trace->count; at++)
            cm_buf_add_bytes(&frames, &numbers[self->indexes.items[at]], sizeof *numbers);
        if (frames.size)
            count(stacks, self, trace, cm_buf_str(&frames));
        else
            count_under(stacks, self, trace, "no stack");
    }
    count_under(stacks, self, &self->dropped, "dropped");
}

static void warn(cm_stacks *stacks, const listing *self) {
    CM_SCOPED(cm_buf) text = {0};
    for (size_t i = 0; i < self->images.count; i++, text.size = 0) {
        const listed_image *image = &self->images.items[i];
        if (image->id.size && !cm_str_is(image->symbols, "found"))
            cm_buf_printf(&text, "the symbols of build id %.*s are %.*s", CM_STR_ARG(image->id),
                          CM_STR_ARG(image->symbols));
        else if (cm_str_is(image->assumed_offsets, "true"))
            cm_buf_printf(&text, "frames in %.*s have no names: " CM_WHY_NO_OFFSETS,
                          CM_STR_ARG(image->name));
        cm_string_set_add(&stacks->warnings, cm_buf_str(&text));
    }
    for (size_t i = 0; i < self->frames.count; i++, text.size = 0) {
        const listed_frame *frame = &self->frames.items[i];
        const listed_image *image = image_of(self, frame);
        if (image && !frame->offset.size && cm_str_is(image->symbols, "found"))
            cm_buf_printf(&text,
                          "some frames of %.*s are outside its known code: add the program itself, "
                          "as well as its debug file",
                          CM_STR_ARG(image->name));
        cm_string_set_add(&stacks->warnings, cm_buf_str(&text));
    }
    if (weight_of(&self->dropped))
        cm_buf_printf(&text, "%.*s was cut to size: %" PRIu64 " samples stand under [dropped]",
                      CM_STR_ARG(self->id), weight_of(&self->dropped));
    cm_string_set_add(&stacks->warnings, cm_buf_str(&text));
}

static bool is_repeat(cm_stacks *stacks, cm_str text) {
    cm_hash hash = cm_hash_str(cm_str_trim(text));
    size_t known = cm_string_set_count(&stacks->seen);
    return cm_string_set_add(&stacks->seen, CM_BYTES_OF(hash)) < known;
}

bool cm_stacks_probe(cm_json *json, cm_str text) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_str schema = {0};
    cm_error ignored;
    cm_json_read_fields(json, text, &arena, (cm_json_field[]){{"schema", &schema}, {0}}, &ignored);
    return cm_str_starts(schema, CM_PROFILE_SCHEMA_FAMILY);
}

bool cm_stacks_add_result(cm_stacks *stacks, cm_json *json, cm_str text, cm_error *err) {
    CM_SCOPED(listing) self = {.json = json, .err = err};
    if (!cm_json_read_object(json, text, &self.arena, read_member, &self, err) ||
        !check(&self, stacks->sample_count))
        return false;
    if (self.received_at.size && is_repeat(stacks, text)) {
        cm_string_set_add(&stacks->warnings, cm_str_of("a result that came twice counts once"));
        return true;
    }
    add_traces(stacks, &self);
    warn(stacks, &self);
    stacks->result_count++;
    stacks->duration_nanos += self.duration_nanos;
    stacks->period_nanos = CM_MAX(stacks->period_nanos, self.period_nanos);
    return true;
}
