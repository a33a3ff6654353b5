// Frame traces: each frame's registers, stack words and variables. docs/frame-traces.md shows one.
//
// trace.c takes the registers that the pipeline's walk kept, and reads the stack's words from the
// dump. With the user's debug file, scopes.h finds the DWARF around a frame, variables.h lists its
// variables, and location.h works out their values. render.h writes each frame.
#pragma once

#include "pipeline/pipeline.h"

/** For one thread at a time. */
typedef struct cm_tracer cm_tracer;

/** Borrows the store. Returns NULL if a debug file cannot be used. */
cm_tracer *cm_tracer_create(cm_store *store, const char *const *debug_files, size_t count,
                            cm_error *err);
void cm_tracer_destroy(cm_tracer *tracer);
CM_DEFINE_DROP(cm_tracer)

/** Appends the trace as text, or the result's JSON with the trace in it, as the settings say. The
 *  result must come from a pipeline that keeps details. */
void cm_tracer_write(const cm_tracer *tracer, const cm_result *result, const cm_settings *settings,
                     cm_buf *out);
