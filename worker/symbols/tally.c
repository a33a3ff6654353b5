#include "symbols/tally.h"

#include "model/id.h"

void cm_tally_deinit(cm_tally *tally) {
    free(tally->images.items);
    cm_string_map_deinit(&tally->by_id);
    cm_arena_deinit(&tally->arena);
    *tally = (cm_tally){0};
}

void cm_tally_add(cm_tally *tally, const cm_image *image) {
    cm_id id;
    if (!image || !cm_id_parse(image->id, &id))
        return;
    uint32_t *number = cm_string_map_at(&tally->by_id, cm_str_of(id.hex));
    if (!*number) {
        cm_arena *arena = &tally->arena;
        CM_VEC_PUSH(&tally->images,
                    (cm_tallied_image){.id = cm_arena_copy(arena, image->id),
                                       .code_id = cm_arena_copy(arena, image->code_id),
                                       .name = cm_arena_copy(arena, image->name),
                                       .state = image->symbols->state,
                                       .blob = image->symbols->blob,
                                       .unwind = image->symbols->unwind});
        *number = (uint32_t)tally->images.count;
    }
    cm_tallied_image *known = &tally->images.items[*number - 1];
    known->crashes += known->last_crash != tally->crash_count;
    known->last_crash = tally->crash_count;
}
