#include "signature/globs.h"

#include "base/chunk.h"

void cm_glob_set_deinit(cm_glob_set *set) {
    for (size_t i = 0; i < CM_COUNT(set->buckets); i++) {
        free(set->buckets[i].globs.items);
        free(set->buckets[i].ends.items);
    }
}

// By the first character that is no underscore, because so many names start with those.
static size_t bucket_of(cm_str text, bool is_pattern) {
    while (cm_str_eat(&text, "_"))
        continue;
    if (!text.size || (is_pattern && (text.data[0] == '*' || text.data[0] == '?')))
        return 0;
    return 1 + (uint8_t)text.data[0] % (CM_COUNT((cm_glob_set){0}.buckets) - 1);
}

// Up to eight bytes from one end of the text, with the outermost lowest.
static uint64_t end_of(cm_str text, bool is_tail, uint64_t *mask) {
    uint64_t bytes = 0;
    if (!mask && text.size >= 8)
        return is_tail ? be64toh(cm_word_at(text.data + text.size - 8))
                       : le64toh(cm_word_at(text.data));
    for (size_t i = 0; i < CM_MIN(text.size, 8); i++) {
        uint8_t byte = (uint8_t)text.data[is_tail ? text.size - 1 - i : i];
        if (mask && (byte == '*' || byte == '?'))
            break;
        if (mask)
            *mask |= UINT64_C(0xff) << 8 * i;
        bytes |= (uint64_t)byte << 8 * i;
    }
    return bytes;
}

void cm_glob_set_add(cm_glob_set *set, cm_glob glob) {
    cm_glob_ends ends = {0};
    ends.head = end_of(glob.name, false, &ends.head_mask);
    ends.tail = end_of(glob.name, true, &ends.tail_mask);
    size_t bucket = bucket_of(glob.name, true);
    CM_VEC_PUSH(&set->buckets[bucket].globs, glob);
    CM_VEC_PUSH(&set->buckets[bucket].ends, ends);
    set->count++;
}

static bool fits(cm_str pattern, cm_str text) {
    size_t at = 0, after_star = 0, star_reach = 0;
    for (size_t i = 0; i < text.size;) {
        if (at < pattern.size && pattern.data[at] == '*') {
            after_star = ++at;
            star_reach = i;
            if (at == pattern.size)
                return true;
        } else if (at < pattern.size &&
                   (pattern.data[at] == text.data[i] || pattern.data[at] == '?')) {
            at++;
            i++;
        } else if (after_star) {
            at = after_star;
            i = ++star_reach;
        } else {
            return false;
        }
    }
    while (at < pattern.size && pattern.data[at] == '*')
        at++;
    return at == pattern.size;
}

static bool glob_matches(const cm_glob *glob, const cm_match_target *target) {
    if (!fits(glob->name, target->name))
        return false;
    if (!glob->image.size)
        return target->name.size > 0;
    if (memchr(glob->image.data, '/', glob->image.size))
        return fits(glob->image, target->image_path);
    return target->image_name.size &&
           (fits(glob->image, target->image_name) || fits(glob->image, target->image_stem));
}

const cm_glob *cm_glob_set_find(const cm_glob_set *set, const cm_match_target *target) {
    if (!set->count)
        return NULL;
    uint64_t head = end_of(target->name, false, NULL), tail = end_of(target->name, true, NULL);
    for (size_t bucket = bucket_of(target->name, false);; bucket = 0) {
        const cm_glob_ends *ends = set->buckets[bucket].ends.items;
        for (size_t i = 0; i < set->buckets[bucket].ends.count; i++)
            if (!(((head & ends[i].head_mask) ^ ends[i].head) |
                  ((tail & ends[i].tail_mask) ^ ends[i].tail)) &&
                glob_matches(&set->buckets[bucket].globs.items[i], target))
                return &set->buckets[bucket].globs.items[i];
        if (bucket == 0)
            return NULL;
    }
}
