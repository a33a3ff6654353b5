// The traces of any number of profile results, added up, and the forms that they are exported in.
#pragma once

#include "base/buf.h"
#include "base/json.h"
#include "base/string_set.h"

/** Texts are numbers in the stacks' `texts`. These structs are compared as bytes. */
typedef struct {
    uint32_t name, id;
} cm_stack_image;

typedef struct {
    uint64_t offset;
    uint32_t function; // For a frame with no name, a stand-in such as "[libc.so.6]".
    uint32_t file, line;
    uint32_t image; // A number in `images`, or 0.
    uint16_t is_kernel, is_inline;
    uint32_t is_resolved;
} cm_stack_frame;

typedef struct {
    uint64_t on_cpu, off_cpu;
    uint64_t cpu_nanos;
} cm_stack_counts;

/** All zero is empty, and takes every sample. */
typedef struct {
    bool without_on_cpu, without_off_cpu;
    cm_string_set texts, images, frames;
    cm_string_set stacks;           // Each is a run of numbers in `frames`, innermost first.
    CM_VEC(cm_stack_counts) counts; // Stack N's is item N - 1.
    cm_string_set seen, warnings;
    uint64_t sample_count, result_count;
    uint64_t duration_nanos, period_nanos;
} cm_stacks;

void cm_stacks_deinit(cm_stacks *stacks);

/** Whether the text is a profile result, of any version. */
bool cm_stacks_probe(cm_json *json, cm_str text);
/** Adds one result, or on failure nothing. One that Kafka delivered twice counts once. What the
 *  user should know about it is added to `warnings`. */
bool cm_stacks_add_result(cm_stacks *stacks, cm_json *json, cm_str text, cm_error *err);

static inline const cm_stack_frame *cm_stacks_frame(const cm_stacks *stacks, uint32_t number) {
    return (const void *)cm_string_set_get(&stacks->frames, number).data;
}

/** The frames of the stack whose counts are at `index`. */
static inline const uint32_t *cm_stacks_get(const cm_stacks *stacks, size_t index, size_t *depth) {
    cm_str bytes = cm_string_set_get(&stacks->stacks, (uint32_t)index + 1);
    *depth = bytes.size / sizeof(uint32_t);
    return (const void *)bytes.data;
}

/** Appends a line of "outer;inner count" for each distinct stack, in byte order. */
void cm_stacks_write_folded(const cm_stacks *stacks, cm_buf *out);
/** Appends a flame graph that needs nothing outside itself. */
void cm_stacks_write_svg(const cm_stacks *stacks, cm_str title, cm_buf *out);
/** Appends pprof's profile.proto, gzipped. */
void cm_stacks_write_pprof(const cm_stacks *stacks, cm_buf *out);
