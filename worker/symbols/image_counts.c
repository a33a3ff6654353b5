#include "symbols/image_counts.h"

#include "model/id.h"

void cm_image_counts_deinit(cm_image_counts *counts) {
    free(counts->images.items);
    cm_string_map_deinit(&counts->by_id);
    cm_arena_deinit(&counts->arena);
    *counts = (cm_image_counts){0};
}

cm_counted_image *cm_image_counts_add(cm_image_counts *counts, const cm_image *image) {
    cm_id id;
    if (!image || !cm_id_parse(image->id, &id))
        return NULL;
    uint32_t *number = cm_string_map_at(&counts->by_id, cm_str_of(id.hex));
    if (!*number) {
        cm_arena *arena = &counts->arena;
        CM_VEC_PUSH(&counts->images,
                    (cm_counted_image){.id = cm_arena_copy(arena, image->id),
                                       .code_id = cm_arena_copy(arena, image->code_id),
                                       .name = cm_arena_copy(arena, image->name),
                                       .state = image->symbols->state,
                                       .blob = image->symbols->blob,
                                       .unwind = image->symbols->unwind});
        *number = (uint32_t)counts->images.count;
    }
    cm_counted_image *known = &counts->images.items[*number - 1];
    known->crashes += known->last_crash != counts->crash_count;
    known->last_crash = counts->crash_count;
    return known;
}
