// The reports in the files that a command is given.
#pragma once

#include "cli/arguments.h"

enum { CM_INPUT_BATCH = 64 };

typedef struct {
    const char *source;
    size_t count;
    cm_str reports[CM_INPUT_BATCH];
    size_t lines[CM_INPUT_BATCH]; // 0 where the file holds one report.
} cm_input_batch;

/** Returns false if it refused any report. */
typedef bool (*cm_input_sink)(const cm_input_batch *batch, void *context);

/** Passes on every report, in order. "-" is stdin. Returns false if anything was refused. */
bool cm_read_inputs(const cm_texts *paths, bool as_json, cm_input_sink sink, void *context);
