// The field numbers are those of profile.proto in github.com/google/pprof.
#include <libdeflate.h>

#include "base/protobuf.h"
#include "base/text.h"
#include "profile/flame/stacks.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_DEFAULT_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES };
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_BUILD_ID };
enum { MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

typedef struct {
    const cm_stacks *stacks;
    cm_string_set strings, functions, locations; // Their numbers are pprof's ids.
    cm_buf profile;
} exporter;

static void exporter_deinit(exporter *self) {
    cm_string_set_deinit(&self->strings);
    cm_string_set_deinit(&self->functions);
    cm_string_set_deinit(&self->locations);
    cm_buf_deinit(&self->profile);
}

// pprof prints names to terminals as they are.
static uint32_t string_of(exporter *self, cm_str text) {
    CM_SCOPED(cm_buf) printable = {0};
    cm_text_add_printable(&printable, text);
    return cm_string_set_add(&self->strings, cm_buf_str(&printable));
}

static uint32_t text_of(exporter *self, uint32_t number) {
    return string_of(self, cm_string_set_get(&self->stacks->texts, number));
}

static bool is_new(cm_string_set *set, const void *key, size_t size, uint32_t *id) {
    size_t known = cm_string_set_count(set);
    *id = cm_string_set_add(set, (cm_str){key, size});
    return *id == known;
}

static void add_type(exporter *self, unsigned field, const char *name, const char *unit) {
    CM_SCOPED(cm_buf) type = {0};
    cm_protobuf_add_varint(&type, TYPE_NAME, string_of(self, cm_str_of(name)));
    cm_protobuf_add_varint(&type, TYPE_UNIT, string_of(self, cm_str_of(unit)));
    cm_protobuf_add_bytes(&self->profile, field, cm_buf_str(&type));
}

// Every image starts at 0, so that an address is an offset that `crashmill lookup` takes.
static void add_mapping(exporter *self, uint32_t number) {
    const cm_stack_image *image =
        (const void *)cm_string_set_get(&self->stacks->images, number).data;
    CM_SCOPED(cm_buf) mapping = {0};
    cm_protobuf_add_varint(&mapping, MAPPING_ID, number);
    cm_protobuf_add_varint(&mapping, MAPPING_LIMIT, UINT32_MAX);
    cm_protobuf_add_varint(&mapping, MAPPING_FILE, text_of(self, image->name));
    cm_protobuf_add_varint(&mapping, MAPPING_BUILD_ID, text_of(self, image->id));
    // With all four set, pprof looks for no program to read.
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
        cm_protobuf_add_varint(&mapping, field, true);
    cm_protobuf_add_bytes(&self->profile, PROFILE_MAPPING, cm_buf_str(&mapping));
}

static uint32_t function_of(exporter *self, const cm_stack_frame *frame) {
    uint32_t id, key[] = {frame->function, frame->file};
    if (!is_new(&self->functions, key, sizeof key, &id))
        return id;
    CM_SCOPED(cm_buf) function = {0};
    cm_protobuf_add_varint(&function, FUNCTION_ID, id);
    cm_protobuf_add_varint(&function, FUNCTION_NAME, text_of(self, frame->function));
    cm_protobuf_add_varint(&function, FUNCTION_FILE, text_of(self, frame->file));
    cm_protobuf_add_bytes(&self->profile, PROFILE_FUNCTION, cm_buf_str(&function));
    return id;
}

// One address: its inlined calls, and then the function that holds them.
static uint32_t location_of(exporter *self, const uint32_t *frames, size_t count) {
    uint32_t id;
    if (!is_new(&self->locations, frames, count * sizeof *frames, &id))
        return id;
    CM_SCOPED(cm_buf) location = {0};
    CM_SCOPED(cm_buf) line = {0};
    cm_protobuf_add_varint(&location, LOCATION_ID, id);
    const cm_stack_frame *first = cm_stacks_frame(self->stacks, frames[0]);
    cm_protobuf_add_varint(&location, LOCATION_MAPPING, first->image);
    cm_protobuf_add_varint(&location, LOCATION_ADDRESS, first->offset);
    for (size_t i = 0; i < count; i++, line.size = 0) {
        const cm_stack_frame *frame = cm_stacks_frame(self->stacks, frames[i]);
        cm_protobuf_add_varint(&line, LINE_FUNCTION, function_of(self, frame));
        cm_protobuf_add_varint(&line, LINE_NUMBER, frame->line);
        cm_protobuf_add_bytes(&location, LOCATION_LINE, cm_buf_str(&line));
    }
    cm_protobuf_add_bytes(&self->profile, PROFILE_LOCATION, cm_buf_str(&location));
    return id;
}

static void add_sample(exporter *self, size_t index) {
    CM_SCOPED(cm_buf) sample = {0};
    CM_SCOPED(cm_buf) list = {0};
    size_t depth;
    const uint32_t *frames = cm_stacks_get(self->stacks, index, &depth);
    for (size_t first = 0, end = 1; end <= depth; end++) {
        if (end < depth && cm_stacks_frame(self->stacks, frames[end - 1])->is_inline)
            continue;
        cm_buf_add_varint(&list, location_of(self, frames + first, end - first));
        first = end;
    }
    cm_protobuf_add_bytes(&sample, SAMPLE_LOCATIONS, cm_buf_str(&list));
    const cm_stack_counts *counts = &self->stacks->counts.items[index];
    const uint64_t values[] = {counts->on_cpu + counts->off_cpu, counts->on_cpu, counts->off_cpu,
                               counts->cpu_nanos};
    list.size = 0;
    for (size_t i = 0; i < CM_COUNT(values); i++)
        cm_buf_add_varint(&list, values[i]);
    cm_protobuf_add_bytes(&sample, SAMPLE_VALUES, cm_buf_str(&list));
    cm_protobuf_add_bytes(&self->profile, PROFILE_SAMPLE, cm_buf_str(&sample));
}

// A guess: the image that the first stack with user frames starts in.
static uint32_t find_program(const cm_stacks *stacks) {
    for (size_t i = 0, depth; i < stacks->counts.count; i++) {
        const uint32_t *frames = cm_stacks_get(stacks, i, &depth);
        const cm_stack_frame *outermost = cm_stacks_frame(stacks, frames[depth - 1]);
        if (outermost->image && !outermost->is_kernel)
            return outermost->image;
    }
    return 0;
}

static void add_gzipped(cm_str bytes, cm_buf *out) {
    enum { LEVEL = 6 };
    struct libdeflate_compressor *gzip = cm_allocated(libdeflate_alloc_compressor(LEVEL));
    size_t most = libdeflate_gzip_compress_bound(gzip, bytes.size);
    char *room = cm_buf_room(out, most);
    out->size += libdeflate_gzip_compress(gzip, bytes.data, bytes.size, room, most);
    libdeflate_free_compressor(gzip);
}

void cm_stacks_write_pprof(const cm_stacks *stacks, cm_buf *out) {
    CM_SCOPED(exporter) self = {.stacks = stacks};
    add_type(&self, PROFILE_SAMPLE_TYPE, "samples", "count");
    add_type(&self, PROFILE_SAMPLE_TYPE, "on_cpu", "count");
    add_type(&self, PROFILE_SAMPLE_TYPE, "off_cpu", "count");
    add_type(&self, PROFILE_SAMPLE_TYPE, "cpu", "nanoseconds");
    add_type(&self, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
    cm_protobuf_add_varint(&self.profile, PROFILE_DEFAULT_TYPE,
                           string_of(&self, cm_str_of("samples")));
    cm_protobuf_add_varint(&self.profile, PROFILE_PERIOD, stacks->period_nanos);
    cm_protobuf_add_varint(&self.profile, PROFILE_DURATION, stacks->duration_nanos);
    uint32_t program = find_program(stacks); // pprof expects it first.
    if (program)
        add_mapping(&self, program);
    for (uint32_t number = 1; number < cm_string_set_count(&stacks->images); number++)
        if (number != program)
            add_mapping(&self, number);
    for (size_t i = 0; i < stacks->counts.count; i++)
        add_sample(&self, i);
    for (uint32_t i = 0; i < cm_string_set_count(&self.strings); i++)
        cm_protobuf_add_bytes(&self.profile, PROFILE_STRING, cm_string_set_get(&self.strings, i));
    add_gzipped(cm_buf_str(&self.profile), out);
}
