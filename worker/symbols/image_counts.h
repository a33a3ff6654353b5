// The different images among many crashes. All zero is empty.
#pragma once

#include "base/arena.h"
#include "base/memory.h"
#include "base/string_map.h"
#include "model/crash.h"
#include "store/change_log.h"

typedef struct {
    cm_str id, code_id, name;
    cm_symbols_state state;
    cm_hash blob, unwind;
    cm_basis basis; // Of the last answer that its owner got from the store.
    bool has_basis;
    size_t crashes;
    size_t last_crash; // So that one crash counts once.
} cm_counted_image;

typedef struct {
    CM_VEC(cm_counted_image) images;
    cm_string_map by_id;
    cm_arena arena;
    size_t crash_count;
} cm_image_counts;

void cm_image_counts_deinit(cm_image_counts *counts);
static inline void cm_image_counts_next_crash(cm_image_counts *counts) { counts->crash_count++; }
/** Returns its entry until the next call, or NULL for no image and for one with no id. */
cm_counted_image *cm_image_counts_add(cm_image_counts *counts, const cm_image *image);
