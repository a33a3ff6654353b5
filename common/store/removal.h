// Removing images from a store that is in use. Their records go first. A few seconds later every
// worker has seen that and has written down what it used, and an image that was used or uploaded
// meanwhile gets its record back. Only then do the files of the others go. A removal that is cut
// short is finished in the same way by the next one (retired.h).
#pragma once

#include "store/store.h"

typedef struct {
    cm_store *store;
    int64_t used_since;     // An image that a crash has had since then stays. INT64_MAX for none.
    int64_t uploaded_since; // The same for one that was uploaded after this second.
    cm_record images;       // Those that go, and afterwards those that went.
    cm_record retired;      // What better files, or an unfinished removal, left behind.
} cm_removal;

static inline void cm_removal_deinit(cm_removal *removal) {
    cm_record_deinit(&removal->images);
    cm_record_deinit(&removal->retired);
}

/** Chooses the images with these ids. Fails if one is absent, or must stay. */
bool cm_removal_choose(cm_removal *removal, const cm_texts *ids, cm_error *err);
/** Chooses all that need not stay. Fails unless workers have written down their uses for that long.
 */
bool cm_removal_choose_unused(cm_removal *removal, cm_error *err);
bool cm_removal_run(cm_removal *removal, cm_error *err);
/** Removes what the workers wrote down before `used_since`. */
bool cm_removal_forget_old_uses(const cm_removal *removal, cm_error *err);
