#include "profile/result.h"

void cm_profile_render(const cm_crash *crash, cm_mappings *mappings, bool as_text,
                       size_t most_bytes, cm_buf *out) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_profile_resolve(crash, mappings, &arena);
    if (as_text)
        cm_profile_render_text(crash, out);
    else
        cm_profile_render_json(crash, most_bytes, out);
}
