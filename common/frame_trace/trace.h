// Frame traces: each frame's registers, stack words and variables. docs/frame-traces.md shows one.
#pragma once

#include "base/buf.h"
#include "model/crash.h"
#include "store/store.h"

/** For one thread at a time. */
typedef struct cm_tracer cm_tracer;

/** Borrows the store. Returns NULL if a debug file cannot be used. */
cm_tracer *cm_tracer_create(cm_store *store, const char *const *debug_files, size_t count,
                            cm_error *err);
void cm_tracer_destroy(cm_tracer *tracer);
CM_DEFINE_DROP(cm_tracer)

/** Adds the trace to a result that the pipeline has just rendered. */
void cm_tracer_add(cm_tracer *tracer, const cm_crash *crash, bool crashed_thread_only, bool as_json,
                   cm_buf *result);
