// A crash with all that was worked out for it: what both renderings start from.
#pragma once

#include "base/buf.h"
#include "model/verdict.h"
#include "signature/call_chain.h"

typedef struct {
    const cm_crash *crash;
    cm_verdict verdict;
    cm_str rules, user_hash;
    /** For each thread, its frames as JSON, without the brackets. No data where there is no room.
     */
    const cm_str *frames_json;
    cm_call_chain call_chain;
    bool crashed_thread_only;
} cm_result;

/** Appends why the frame has no function, and the fix. */
void cm_explain_frame(const cm_crash *crash, const cm_frame *frame, cm_buf *out);
/** Appends why the crash is in the failure bucket. */
void cm_explain_failure(const cm_result *result, cm_buf *out);

/** Appends a resolved thread's frames, for `frames_json`. */
void cm_render_frames_json(const cm_crash *crash, const cm_thread *thread, cm_buf *out);
/** Appends the members that name a function, with no braces. */
void cm_render_location_json(const cm_inline_chain *chain, uint32_t depth, cm_buf *out);
/** Appends one address's frames, as `lookup --json` prints them. */
void cm_render_lookup_json(uint64_t offset, const cm_inline_chain *chain, cm_buf *out);
/** No frame takes fewer bytes than this. */
enum { CM_SMALLEST_FRAME_JSON = 32 };

/** Appends a comma and the tags as the member `key`, or nothing where there are none. */
void cm_render_tags_json(const cm_crash *crash, const char *key, cm_buf *out);
/** Appends the members from "bucket" to "provisional", each after a comma. */
void cm_render_verdict_json(const cm_result *result, cm_buf *out);
/** Appends the result as one JSON object, masked, and cut to `most_bytes` as docs/formats.md says.
 */
void cm_render_json(const cm_result *result, size_t most_bytes, cm_buf *out);
/** Appends the result for a terminal. Every thread that is shown must have its chains. */
void cm_render_text(const cm_result *result, cm_buf *out);
/** Appends the lines above the threads. */
void cm_render_summary_text(const cm_result *result, cm_buf *out);
/** Appends one more such line, or nothing for empty text. */
void cm_render_field_text(const char *label, cm_str text, cm_buf *out);
/** Appends "function at file:line" for a terminal. */
void cm_render_location_text(const cm_inline_chain *chain, uint32_t depth, cm_buf *out);
