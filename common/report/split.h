// The reports in a file: one, JSON Lines, an array, or those of a log. A broken one does not hide
// its neighbours.
#pragma once

#include "report/text/find.h"

typedef struct {
    cm_str rest, title; // `title` is what stood above the first report.
    size_t line;        // Where the last piece began.
    const char *counted;
    cm_arena *arena;
    cm_found_reports texts; // Those that are left, of a log or payload with several.
    bool is_json, in_array, gave_any;
} cm_splitter;

typedef enum { CM_SPLIT_REPORT, CM_SPLIT_FAULT, CM_SPLIT_END } cm_split_step;

/** Inflates and decodes the file. Pieces borrow `bytes` and the arena. */
bool cm_splitter_init(cm_splitter *splitter, cm_str bytes, cm_arena *arena, cm_error *err);
/** Gives a piece for cm_report_read, or a fault of the file around the pieces. */
cm_split_step cm_splitter_next(cm_splitter *splitter, cm_str *piece, cm_error *err);
