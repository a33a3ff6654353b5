// What the reader of a report format is given, and the table row that it fills in.
#pragma once

#include "base/json.h"
#include "report/images.h"

/** Scratch space, which is kept from one report to the next. */
typedef struct cm_report_reader {
    cm_json *json;
    cm_image_list images;
} cm_report_reader;

typedef struct {
    bool (*probe)(cm_str bytes);
    bool (*read)(cm_report_reader *reader, cm_str bytes, cm_arena *arena, cm_crash *crash,
                 cm_error *err);
} cm_report_format;

extern const cm_report_format cm_format_native;

/** The name that a report gives for a frame, demangled. NULL for none, or for a placeholder. */
const cm_location *cm_report_location(cm_arena *arena, cm_location given);
