// Sets of patterns in which `*` is any text and `?` any one byte. Brackets are plain text, as
// Objective-C needs. Patterns and subjects are lowercase.
#pragma once

#include "base/memory.h"
#include "base/str.h"

typedef struct {
    cm_str image, name; // An empty `image` fits every image.
    cm_str source;      // "FILE:LINE", or empty for a built-in rule.
    uint8_t kind;       // A cm_rule_kind.
} cm_glob;

/** How a frame is seen by patterns. `name` is empty where it is unresolved. */
typedef struct {
    cm_str name;
    cm_str image_path, image_name, image_stem;
} cm_match_target;

/** The bytes that a name must start and end with. They rule out most patterns at a glance. */
typedef struct {
    uint64_t head, head_mask, tail, tail_mask;
} cm_glob_ends;

/** All zero is empty. Bucket 0 holds the patterns that start with a wildcard. */
typedef struct {
    struct {
        CM_VEC(cm_glob) globs;
        CM_VEC(cm_glob_ends) ends;
    } buckets[32];
    size_t count;
} cm_glob_set;

void cm_glob_set_deinit(cm_glob_set *set);
/** Borrows the texts. */
void cm_glob_set_add(cm_glob_set *set, cm_glob glob);
/** A pattern that fits, or NULL. An unresolved frame fits only one such as `image!*`. */
const cm_glob *cm_glob_set_find(const cm_glob_set *set, const cm_match_target *target);
