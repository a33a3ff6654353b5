// A session needs each mapping's layout before it has any offset, so the mapping is open anyway,
// and answers sooner than a cache would.
#include "base/metrics.h"
#include "profile/result.h"

#define USUAL_KERNEL_BASE UINT64_C(0xffffffff81000000) // x86-64's.
enum { LARGEST_KERNEL = 128 << 20 };

// Modules and BPF programs lie outside the image, and move on their own.
static void place_in_kernel(const cm_profile *profile, const cm_layout *layout,
                            cm_profile_frame *frame) {
    uint64_t base = layout->source ? layout->base : USUAL_KERNEL_BASE;
    uint64_t text = layout->kernel_text ? layout->kernel_text : base;
    uint64_t slide = profile->text_address ? profile->text_address - text : profile->kaslr_offset;
    frame->offset = frame->address - slide - base;
    frame->has_offset =
        layout->source ? cm_layout_covers(layout, frame->offset) : frame->offset < LARGEST_KERNEL;
}

static void place(const cm_profile *profile, const cm_symmap *map, cm_profile_frame *frame) {
    static const cm_layout unknown;
    const cm_layout *layout = map ? cm_symmap_get_layout(map) : &unknown;
    if (frame->is_kernel)
        place_in_kernel(profile, layout, frame);
    else if (layout->source)
        frame->has_offset = cm_layout_find_file_offset(layout, frame->address, &frame->offset);
}

static cm_inline_chain copy_of(cm_inline_chain chain, cm_arena *arena) {
    cm_location *locations = CM_ARENA_NEW(arena, cm_location, chain.depth);
    for (uint32_t i = 0; i < chain.depth; i++)
        locations[i] = (cm_location){cm_arena_copy(arena, chain.locations[i].function),
                                     cm_arena_copy(arena, chain.locations[i].file),
                                     .line = chain.locations[i].line};
    chain.locations = locations;
    return chain;
}

// Linkers lay files out in different ways, and a kernel may have slid anywhere.
static bool knows_offsets(const cm_profile *profile, const cm_layout *layout, bool is_kernel) {
    if (!is_kernel)
        return layout->source;
    return layout->source && (profile->text_address ? layout->kernel_text : profile->kaslr_offset);
}

static cm_symmap *open_image(const cm_crash *crash, size_t index, cm_mappings *mappings,
                             cm_arena *arena) {
    cm_symbols *symbols = crash->images[index].symbols;
    cm_error err;
    if (symbols->state != CM_SYMBOLS_FOUND)
        return NULL;
    cm_symmap *map = cm_mappings_acquire(mappings, symbols->blob, &err);
    if (!map) {
        symbols->state = err.code == CM_UNAVAILABLE ? CM_SYMBOLS_UNAVAILABLE : CM_SYMBOLS_BAD;
        return NULL;
    }
    const cm_profile *profile = crash->profile;
    bool is_kernel = (int32_t)index == profile->kernel_image;
    profile->images[index] = (cm_profile_image){
        .name = cm_arena_copy(arena, cm_str_of(cm_symmap_get_info(map)->name)),
        .lacks_offsets = !knows_offsets(profile, cm_symmap_get_layout(map), is_kernel)};
    return map;
}

static void look_up(cm_symmap *map, cm_symbols *symbols, cm_profile_frame *frame, cm_arena *arena) {
    cm_location locations[CM_MAX_INLINE_DEPTH];
    cm_inline_chain chain;
    if (cm_symmap_lookup(map, frame->offset, frame->exact, locations, &chain))
        frame->chain = copy_of(chain, arena);
    else
        symbols->state = CM_SYMBOLS_BAD;
}

void cm_profile_resolve(const cm_crash *crash, cm_mappings *mappings, cm_arena *arena) {
    cm_profile *profile = crash->profile;
    profile->images = CM_ARENA_NEW(arena, cm_profile_image, crash->image_count);
    cm_symmap **maps = CM_ARENA_NEW(arena, cm_symmap *, crash->image_count);
    for (size_t i = 0; i < crash->image_count; i++)
        maps[i] = open_image(crash, i, mappings, arena);
    uint64_t lookups = 0;
    cm_profile_frame *end = profile->frames + profile->frame_count;
    for (cm_profile_frame *frame = profile->frames; frame < end; frame++) {
        if (frame->image == CM_NO_IMAGE)
            continue;
        cm_symmap *map = maps[frame->image];
        place(profile, map, frame);
        if (frame->is_kernel && !frame->has_offset)
            frame->image = CM_NO_IMAGE;
        if (map && frame->has_offset && !profile->images[frame->image].lacks_offsets) {
            look_up(map, crash->images[frame->image].symbols, frame, arena);
            lookups++;
        }
    }
    // No part of a damaged mapping is trusted.
    for (cm_profile_frame *frame = profile->frames; frame < end; frame++)
        if (frame->chain.depth && crash->images[frame->image].symbols->state != CM_SYMBOLS_FOUND)
            frame->chain = (cm_inline_chain){0};
    for (size_t i = 0; i < crash->image_count; i++)
        if (maps[i])
            cm_mappings_release(mappings, crash->images[i].symbols->blob);
    *cm_metrics_counter("Addresses looked up in mapping files.",
                        "crashmill_mapping_lookups_total") += lookups;
}
