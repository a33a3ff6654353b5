// The builds that a generated load's frames lie in. Each is one of a few real debug files under an
// id of its own, so that none shares a mapping or a cache entry with another.
#pragma once

#include "cli/arguments.h"
#include "convert/code_map.h"
#include "store/store.h"

enum { BENCH_IMAGE_SIZE = 64 << 20 };

typedef struct {
    char *path;
    cm_buf mapping;
    cm_symmap *map;
    uint64_t base;
    cm_address_range code; // As offsets.
} bench_debug_file;

/** All zero is empty. */
typedef CM_VEC(bench_debug_file) bench_builds;

/** With no paths, it takes the debug files of libc6-dbg, libstdc++6-12-dbg and python3.11-dbg. */
bool bench_builds_init(bench_builds *builds, const cm_texts *debug_files, cm_error *err);
void bench_builds_deinit(bench_builds *builds);

static inline const bench_debug_file *bench_build_file(const bench_builds *builds, size_t number) {
    return &builds->items[number % builds->count];
}

cm_id bench_build_id(const bench_builds *builds, size_t number);
/** Adds the first `count` builds. Each call gives their mappings new hashes, and so new cache keys.
 */
bool bench_builds_store(const bench_builds *builds, size_t count, cm_store *store, cm_error *err);
