// The reference load: events of 300 images and 10 threads of 25 frames, over real debug files.
#pragma once

#include "builds.h"

typedef struct {
    uint64_t seed;
    uint64_t thread_hits, frame_hits; // Percent that are repeats. Frames are those of new threads.
    uint64_t scale;                   // Multiplies the builds, and the stacks that may come again.
} bench_shape;

enum { BENCH_MOST_SCALE = 15 };

static inline size_t bench_build_count(const bench_shape *shape) { return 20 * shape->scale; }

typedef struct bench_load bench_load;

/** Borrows `builds`. */
bench_load *bench_load_create(const bench_builds *builds, bench_shape shape);
void bench_load_destroy(bench_load *load);
CM_DEFINE_DROP(bench_load)

/** Appends the next event. Ids count up from 0. */
void bench_load_next(bench_load *load, cm_buf *out);

typedef struct {
    uint32_t build, offset;
} bench_place;

/** A random place in a function. */
bench_place bench_load_next_place(bench_load *load);
