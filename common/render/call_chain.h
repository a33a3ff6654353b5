// A result's call chain. Its threads must have their chains.
#pragma once

#include "render/result.h"

/** Fills the empty `out` with the frames, without brackets. It may stop past `enough_bytes`. */
void cm_render_call_chain_json(const cm_result *result, size_t enough_bytes, cm_buf *out);
void cm_render_call_chain_text(const cm_result *result, cm_buf *out);
/** Appends "image!function at file:line", or as much of it as is known. */
void cm_render_call_text(const cm_crash *crash, const cm_frame *frame, const cm_inline_chain *chain,
                         uint32_t depth, cm_buf *out);

/** Whether the first `size` bytes of a list of frames end with a frame that another follows. A
 *  string's own quotes are escaped, so these bytes stand before a letter only between frames. */
static inline bool cm_frame_json_ends_at(cm_str frames, size_t size) {
    return size + 3 < frames.size && cm_str_starts(cm_str_skip(frames, size - 1), "},{\"") &&
           cm_is_letter(frames.data[size + 3]);
}
