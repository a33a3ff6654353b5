// A crashed process of the generated load, as a minidump whose stacks have frame pointers.
#pragma once

#include "builds.h"

enum { BENCH_IMAGES = 300, BENCH_THREADS = 10, BENCH_FRAMES = 25 };

typedef struct {
    const cm_id *ids; // Of each image.
    uint64_t bases[BENCH_IMAGES];
    uint64_t frames[BENCH_THREADS][BENCH_FRAMES]; // The first thread has crashed.
} bench_process;

void bench_add_minidump(const bench_process *process, cm_buf *out);
