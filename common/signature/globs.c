#include "signature/globs.h"

void cm_glob_set_deinit(cm_glob_set *set) {
    for (size_t i = 0; i < CM_COUNT(set->buckets); i++)
        free(set->buckets[i].items);
}

// By the first character that is no underscore, because so many names start with those.
static size_t bucket_of(cm_str text, bool is_pattern) {
    while (cm_str_eat(&text, "_"))
        continue;
    if (!text.size || (is_pattern && (text.data[0] == '*' || text.data[0] == '?')))
        return 0;
    return 1 + (uint8_t)text.data[0] % (CM_COUNT((cm_glob_set){0}.buckets) - 1);
}

void cm_glob_set_add(cm_glob_set *set, cm_glob glob) {
    CM_VEC_PUSH(&set->buckets[bucket_of(glob.name, true)], glob);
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

static bool glob_matches(const cm_glob *glob, const cm_subject *subject) {
    if (!fits(glob->name, subject->name))
        return false;
    if (!glob->image.size)
        return subject->name.size > 0;
    if (memchr(glob->image.data, '/', glob->image.size))
        return fits(glob->image, subject->image_path);
    return subject->image_name.size &&
           (fits(glob->image, subject->image_name) || fits(glob->image, subject->image_stem));
}

const cm_glob *cm_glob_set_find(const cm_glob_set *set, const cm_subject *subject) {
    for (size_t bucket = bucket_of(subject->name, false);; bucket = 0) {
        for (size_t i = 0; i < set->buckets[bucket].count; i++)
            if (glob_matches(&set->buckets[bucket].items[i], subject))
                return &set->buckets[bucket].items[i];
        if (bucket == 0)
            return NULL;
    }
}
