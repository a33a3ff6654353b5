// A result: a crash with all that was worked out for it.
//
// cm_result is its one typed form. The pipeline fills one in, writer.h turns it into the JSON of
// schemas/result.schema.json, and reader.h turns that JSON back. Nothing else looks into a result's
// text. Frames are the bulk of it, so each thread's are written once (frames.c) and then cached as
// text. reasons.c puts failures into words, and render/ shows a result on a terminal.
#pragma once

#include "base/buf.h"
#include "model/verdict.h"
#include "signature/call_chain.h"
#include "signature/calls.h"

#define CM_RESULT_SCHEMA_FAMILY "crashmill.result/"
#define CM_RESULT_SCHEMA CM_RESULT_SCHEMA_FAMILY "1"

/** It borrows all that it points to. */
typedef struct {
    const cm_crash *crash;
    cm_verdict verdict;
    cm_str rules, user_hash;
    /** For each thread, its frames as JSON without the brackets, or no data where the result has no
     *  room for it. If this is NULL, the frames are written from the threads' chains. */
    const cm_str *frames_json;
    cm_call_chain call_chain;
    bool crashed_thread_only;
    cm_str frame_trace_json; // An array. It does not count towards the result's size limit.

    // Only a pipeline that keeps details sets these.
    cm_decisions decisions;
    const struct cm_kept_walk *walks; // For each thread of a dump.

    /** Only the reader sets this: the result's own words, which may be a later release's. */
    const struct cm_stated *stated;
} cm_result;

/** The names in results of each cm_dialect, and of each CM_WALKED bit from the lowest. */
extern const char *const cm_dialect_names[CM_DIALECT_COUNT], *const cm_walked_names[6];

/** Appends why the frame has no function, and the fix. */
void cm_explain_frame(const cm_crash *crash, const cm_frame *frame, cm_buf *out);
/** Appends why the crash is in the failure bucket, or else why its signature is provisional. */
void cm_explain_verdict(const cm_result *result, cm_buf *out);
