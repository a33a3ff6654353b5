// A crash's signature, or why it has none.
#pragma once

#include "model/crash.h"

typedef enum {
    CM_FAILURE_NONE,
    CM_FAILURE_MISSING_SYMBOLS,
    CM_FAILURE_NO_SYMBOL_AT_ADDRESS,
    CM_FAILURE_UNMAPPED_ADDRESS,
    CM_FAILURE_NO_BUILD_ID,
    CM_FAILURE_BAD_SYMBOLS,
    CM_FAILURE_SOURCE_UNAVAILABLE,
    CM_FAILURE_NO_FRAMES,
    CM_FAILURE_ONLY_NOISE,
    CM_FAILURE_TOO_FEW_FRAMES,
    CM_FAILURE_COUNT,
} cm_failure;

enum { CM_SIGNATURE_ID_DIGITS = 16, CM_MAX_SIGNATURE_DEPTH = 64 };

/** The call that a family blames. */
typedef struct {
    cm_location location;
    cm_str image, image_id; // Empty where it has none.
    uint32_t frame;         // A result does not state it.
    bool is_reported;       // The location is the report's own text.
} cm_culprit;

typedef struct {
    cm_failure failure;
    uint32_t
        failed_frame; // The first frame that lacks symbols, where one made it fail or provisional.
    bool provisional;
    bool lacks_rules; // What that frame's image lacks is unwind rules.
    char signature_id[CM_SIGNATURE_ID_DIGITS + 1], family_id[CM_SIGNATURE_ID_DIGITS + 1];
    char unresolved_id[CM_SIGNATURE_ID_DIGITS + 1]; // Of a failure.
    cm_culprit culprit;
    const cm_str *names;
    size_t name_count;
} cm_verdict;

const char *cm_failure_name(cm_failure failure);

/** Whether one frame is the cause, which `failed_frame` then names. */
static inline bool cm_failure_has_frame(cm_failure failure) {
    return failure != CM_FAILURE_NONE && failure < CM_FAILURE_NO_FRAMES;
}

/** Gives the culprit the image of its `frame` in the crashed thread. */
void cm_culprit_set_image(cm_culprit *culprit, const cm_crash *crash);

/** Why a frame that has no function has none. */
cm_failure cm_failure_of_frame(const cm_crash *crash, const cm_frame *frame);
