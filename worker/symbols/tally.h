// The different images among many crashes. All zero is empty.
#pragma once

#include "base/arena.h"
#include "base/memory.h"
#include "base/string_map.h"
#include "model/crash.h"

typedef struct {
    cm_str id, code_id, name;
    cm_symbols_state state;
    cm_hash blob, unwind;
    size_t crashes;
    size_t last_crash; // So that one crash counts once.
} cm_tallied_image;

typedef struct {
    CM_VEC(cm_tallied_image) images;
    cm_string_map by_id;
    cm_arena arena;
    size_t crash_count;
} cm_tally;

void cm_tally_deinit(cm_tally *tally);
static inline void cm_tally_next_crash(cm_tally *tally) { tally->crash_count++; }
/** Ignores NULL, and an image with no id. */
void cm_tally_add(cm_tally *tally, const cm_image *image);
