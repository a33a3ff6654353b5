#include "base/string_set.h"

#include "base/hash.h"

void cm_string_set_deinit(cm_string_set *set) {
    free(set->all.items);
    cm_intmap_deinit(&set->by_hash);
    cm_arena_deinit(&set->arena);
    *set = (cm_string_set){0};
}

uint32_t cm_string_set_add(cm_string_set *set, cm_str text) {
    if (!text.size)
        return 0;
    // Where two strings collide, the later one moves on to the next seed.
    for (uint64_t seed = 0;; seed++) {
        uint32_t *number = cm_intmap_at(&set->by_hash, cm_hash64(text, seed));
        if (!*number) {
            CM_VEC_PUSH(&set->all, cm_arena_copy(&set->arena, text));
            return *number = (uint32_t)set->all.count;
        }
        if (cm_str_equal(cm_string_set_get(set, *number), text))
            return *number;
    }
}
