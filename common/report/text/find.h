// The reports in a text: where each lies, and which format it has.
#pragma once

#include "report/text/format.h"

typedef struct {
    cm_str text; // Searched again, it gives this one report.
    const cm_text_format *format;
    cm_str prefix;
    size_t line; // Where it starts, from 1.
    cm_dead_process process;
    bool has_opening, has_stack;
} cm_found_report;

typedef struct {
    cm_found_report *items;
    size_t count;
} cm_found_reports;

/** They borrow the text and the arena. Time grows as the text does. */
cm_found_reports cm_text_find_reports(cm_str text, cm_arena *arena);
