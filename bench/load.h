// The reference load: events of 300 images and 10 threads of 25 frames, over real debug files.
// An event is of one release, and its frames lie in that release's 20 builds. The releases are used
// by Zipf's law, and the newest is the commonest.
#pragma once

#include "builds.h"

enum { BENCH_RELEASE_BUILDS = 20, BENCH_MOST_RELEASES = 3000 };

typedef struct {
    uint64_t seed;
    uint64_t thread_hits, frame_hits; // Percent that are repeats. Frames are those of new threads.
    uint64_t releases;                // In use at any time.
    uint64_t dumps;                   // Percent of the events that are minidumps.
    uint64_t later_releases;          // They are in the store, and have no crash at first.
} bench_shape;

static inline size_t bench_build_count(const bench_shape *shape) {
    return (shape->releases + shape->later_releases) * BENCH_RELEASE_BUILDS;
}

typedef struct bench_load bench_load;

/** Borrows `builds`. */
bench_load *bench_load_create(const bench_builds *builds, bench_shape shape);
void bench_load_destroy(bench_load *load);
CM_DEFINE_DROP(bench_load)

/** Appends the next event. Ids count up from 0. */
void bench_load_next(bench_load *load, cm_buf *out);
/** The next of the later releases becomes the commonest, and the rarest goes out of use. */
void bench_load_ship_release(bench_load *load);

typedef struct {
    uint32_t build, offset;
} bench_place;

/** A random place in a function of the release's builds. */
bench_place bench_load_next_place(bench_load *load, size_t release_number);
