#include "base/string_set.h"

#include "base/hash.h"

void cm_string_set_deinit(cm_string_set *set) {
    free(set->all.items);
    cm_intmap_deinit(&set->by_hash);
    cm_arena_deinit(&set->arena);
    *set = (cm_string_set){0};
}

void cm_string_set_clear(cm_string_set *set) {
    set->all.count = 0;
    cm_intmap_clear(&set->by_hash);
    cm_arena_reset(&set->arena);
}

// Returns the text's number, or 0 and a free key. Where two hashes collide, the later text has the
// next key.
static uint32_t search(const cm_string_set *set, cm_str text, uint64_t *key) {
    for (*key = cm_hash64(text, 0);; ++*key) {
        uint32_t number = cm_intmap_get(&set->by_hash, *key);
        if (!number || cm_str_equal(set->all.items[number - 1], text))
            return number;
    }
}

bool cm_string_set_find(const cm_string_set *set, cm_str text, uint32_t *number) {
    *number = search(set, text, &(uint64_t){0});
    return *number || !text.size;
}

uint32_t cm_string_set_add(cm_string_set *set, cm_str text) {
    uint64_t key;
    uint32_t number = search(set, text, &key);
    if (number || !text.size)
        return number;
    CM_VEC_PUSH(&set->all, cm_arena_copy(&set->arena, text));
    return *cm_intmap_at(&set->by_hash, key) = (uint32_t)set->all.count;
}
