// The JSON line that may stand before a report's bytes: schemas/report.schema.json.
#pragma once

#include "base/buf.h"
#include "base/json.h"
#include "model/crash.h"

typedef struct {
    bool is_present;
    cm_origin origin;
    cm_str ref; // Set where the bytes are in the store.
} cm_wrapper;

/** Whether the first line may be a wrapper. It is cheap. */
bool cm_wrapper_probe(cm_str bytes);
/** Takes the first line from `bytes` if it is a wrapper. */
bool cm_wrapper_take(cm_json *json, cm_str *bytes, cm_arena *arena, cm_wrapper *wrapper,
                     cm_error *err);
/** Appends the line. Fields that are too long for it are left to the report itself. */
void cm_wrapper_write(const cm_origin *origin, cm_str ref, cm_buf *out);
