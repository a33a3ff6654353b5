// The one writer of results. It writes by hand, because it is on the hot path and reuses cached
// text. Each function appends to `out`. Any thread may call.
#pragma once

#include "result/result.h"

/** No frame takes fewer bytes than this. */
enum { CM_SMALLEST_FRAME_JSON = 32 };

/** Writes one object, masked, and cut to `most_bytes` as docs/formats.md says. The threads of its
 *  call chain must have their chains. Cached text cannot be cut, so this writes nothing and returns
 *  false if the crashed thread is too long and lacks its chains. */
bool cm_result_write(const cm_result *result, size_t most_bytes, cm_buf *out);
/** Writes what the groups database keeps of a result that was read: its description and the top of
 *  its crashed thread, without tags, user or values. */
void cm_result_write_sample(const cm_result *result, cm_buf *out);

// The parts, for the thread cache and for other documents that have the same members.

/** A resolved thread's frames without the brackets, for `frames_json`. */
void cm_result_write_frames(const cm_crash *crash, const cm_thread *thread, cm_buf *out);
/** The members of one frame, without the braces. */
void cm_result_write_call(const cm_crash *crash, const cm_call_cursor *at, cm_buf *out);
/** Of those, the members that name a function. */
void cm_result_write_location(const cm_inline_chain *chain, uint32_t depth, cm_buf *out);
/** A comma and the tags as the member `key`, or nothing where there are none. */
void cm_result_write_tags(const cm_crash *crash, const char *key, cm_buf *out);
/** The members from "bucket" to "provisional", each after a comma. */
void cm_result_write_verdict(const cm_result *result, cm_buf *out);
/** An object. */
void cm_result_write_culprit(const cm_culprit *culprit, cm_buf *out);
/** The signature's names as an array. */
void cm_result_write_signature(const cm_verdict *verdict, cm_buf *out);
