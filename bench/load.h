// The reference load: events of 300 images and 10 threads of 25 frames, over real debug files.
#pragma once

#include "cli/arguments.h"
#include "store/store.h"

typedef struct bench_load bench_load;

/** Puts the mappings that the load needs into the store. With no paths, it takes the debug files of
 *  libc6-dbg, libstdc++6-12-dbg and python3.11-dbg. */
bench_load *bench_load_create(const cm_texts *debug_files, cm_store *store, uint64_t seed,
                              cm_error *err);
void bench_load_destroy(bench_load *load);
CM_DEFINE_DROP(bench_load)

/** Appends the next event. Ids count up from 0. */
void bench_load_next(bench_load *load, cm_buf *out);
