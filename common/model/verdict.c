#include "model/verdict.h"

const char *cm_failure_name(cm_failure failure) {
    static const char *const names[] = {
        [CM_FAILURE_NONE] = "none",
        [CM_FAILURE_MISSING_SYMBOLS] = "missing_symbols",
        [CM_FAILURE_NO_SYMBOL_AT_ADDRESS] = "no_symbol_at_address",
        [CM_FAILURE_UNMAPPED_ADDRESS] = "unmapped_address",
        [CM_FAILURE_NO_BUILD_ID] = "no_build_id",
        [CM_FAILURE_BAD_SYMBOLS] = "bad_symbols",
        [CM_FAILURE_SOURCE_UNAVAILABLE] = "source_unavailable",
        [CM_FAILURE_NO_FRAMES] = "no_frames",
        [CM_FAILURE_ONLY_NOISE] = "only_noise",
        [CM_FAILURE_TOO_FEW_FRAMES] = "too_few_frames",
    };
    return names[failure];
}

void cm_culprit_set_image(cm_culprit *culprit, const cm_crash *crash) {
    const cm_image *image =
        cm_frame_image(crash, &crash->threads[crash->crashed].frames[culprit->frame]);
    culprit->image = image ? image->name : (cm_str){0};
    culprit->image_id = image ? image->id : (cm_str){0};
}

cm_failure cm_failure_of_frame(const cm_crash *crash, const cm_frame *frame) {
    static const cm_failure by_state[] = {
        [CM_SYMBOLS_MISSING] = CM_FAILURE_MISSING_SYMBOLS,
        [CM_SYMBOLS_FOUND] = CM_FAILURE_NO_SYMBOL_AT_ADDRESS,
        [CM_SYMBOLS_BAD] = CM_FAILURE_BAD_SYMBOLS,
        [CM_SYMBOLS_UNAVAILABLE] = CM_FAILURE_SOURCE_UNAVAILABLE,
    };
    const cm_image *image = cm_frame_image(crash, frame);
    if (!image)
        return CM_FAILURE_UNMAPPED_ADDRESS;
    return image->id.size ? by_state[image->symbols->state] : CM_FAILURE_NO_BUILD_ID;
}
