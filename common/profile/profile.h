// A profiler's session: counted stacks. It belongs to a cm_crash, which holds its origin, its
// labels as tags and its images, and it lives in the same arena.
//
// session.h reads one from protobuf or JSON, and result.h resolves its frames and writes its
// result. flame/ is the one reader of those results: it adds them up, and draws or exports the sum.
#pragma once

#include "model/crash.h"

enum {
    CM_MAX_TRACES = 250000,
    CM_MAX_PROFILE_FRAMES = 2000000, // Of all traces together.
    CM_MAX_LABELS = 1000,
};
/** The most that every reader of JSON counts exactly. */
#define CM_MAX_SAMPLES ((UINT64_C(1) << 53) - 1)

/** One address. The traces that pass through it share it. */
typedef struct {
    uint64_t address; // As the profiler gave it: a user image's file offset, or else in memory.
    cm_str label;     // The profiler's word for a user frame that is in no image.
    int32_t image;    // An index into the crash's images, or CM_NO_IMAGE.
    bool is_kernel;
    bool exact; // Not a return address.
    // Set by cm_profile_resolve.
    bool has_offset;
    uint64_t offset;
    cm_inline_chain chain;
} cm_profile_frame;

typedef struct {
    uint64_t on_cpu, off_cpu;
    uint32_t *frames; // Indexes into the profile's frames, innermost first.
    uint32_t frame_count;
    bool truncated;
} cm_profile_stack;

/** What cm_profile_resolve learns of an image. */
typedef struct {
    cm_str name;        // Empty without a mapping.
    bool lacks_offsets; // Nothing tells how its addresses become offsets, so none gets a name.
} cm_profile_image;

typedef struct cm_profile {
    cm_str tenant, service, trigger, kernel_release;
    uint64_t pid, duration_nanos, period_nanos;
    uint64_t sample_count, claimed_sample_count;
    uint64_t text_address, kaslr_offset; // A profiler gives one of these.
    int32_t kernel_image;                // Or CM_NO_IMAGE.
    cm_profile_frame *frames;
    size_t frame_count;
    cm_profile_stack *traces;
    size_t trace_count;
    cm_profile_image *images; // One for each of the crash's.
} cm_profile;

/** For sorting pointers to the traces of one profile: most samples first, then in their order. */
int cm_profile_stack_compare(const void *left, const void *right);
/** Pointers to the traces, in that order. The caller frees the list. */
const cm_profile_stack **cm_profile_heaviest_first(const cm_profile *profile);
