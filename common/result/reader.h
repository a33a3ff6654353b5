// The one reader of results, and of the samples that are made of them.
//
// It takes any JSON object, skips what it does not know, and leaves empty what is absent, so that
// it reads what older and later releases write. It skips the call chain, which only repeats frames
// of the threads. Frames name their image by its name alone, so of two with one name they get the
// first.
#pragma once

#include "base/json.h"
#include "result/result.h"

/** What the typed form has no exact place for. Each text may be empty. */
typedef struct cm_stated {
    cm_str schema, signature_id, family_id, failure_reason, failure_message;
    cm_str blamed_name, blamed_id; // Of the image that the failure is due to.
    bool has_blame;                // A failure of release 0.1.0 does not state its frame and image.
    bool is_refusal;               // It is an error line, and no result.
} cm_stated;

typedef enum {
    CM_RESULT_WHOLE,
    CM_RESULT_CRASHED_THREAD, // And all before it. The members must be in the writer's order.
    CM_RESULT_NO_STACKS,      // Without the threads.
    /** The same, and without the images unless it is a failure. Reading stops where those begin, so
     *  the stacks cost no time. The members must be in the writer's order. */
    CM_RESULT_HEAD,
} cm_result_parts;

/** The result lives in the arena and borrows `text`. Its threads have their chains. It fails only
 * on text that is no JSON object. */
bool cm_result_read(cm_json *json, cm_str text, cm_result_parts parts, cm_arena *arena,
                    cm_result *result, cm_error *err);
/** The same for the whole, and it must be a result whose verdict this release understands. The code
 *  is CM_NO_CRASH for a refusal or a profile, and CM_UNSUPPORTED for any other object. */
bool cm_result_read_checked(cm_json *json, cm_str text, cm_arena *arena, cm_result *result,
                            cm_error *err);
/** Reads what cm_result_write_sample wrote. The crash always has one thread. */
bool cm_result_read_sample(cm_json *json, cm_str text, cm_arena *arena, cm_result *result,
                           cm_error *err);
