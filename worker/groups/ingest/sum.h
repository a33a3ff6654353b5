// One row's share of a transaction's changes. See sums.h.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t group, within; // `within` is a release, an hour, an image or a culprit.
    int64_t count, other;  // `other` counts a group's users, or the blames of an image.
    int64_t first, last;   // Of the crashes that were added.
    int64_t arrived_at;    // The earliest of those.
    int64_t last_news;     // The latest of those that had no family before.
    int64_t first_gone, last_gone;
    int64_t signature, family; // Of a variant.
    int64_t asked_at;          // One more than `variants_made` was when `lists_users` was read.
    bool is_variant, has_expired, lists_users;
} cm_sum;
