// Finds the tail calls that must lie between a call and the function that is found running.
#pragma once

#include "symmap/builder.h"
#include "symmap/record_page.h"

typedef struct {
    cm_string_set records;      // Numbered in order of first use. tail_path.h reads them.
    cm_record_ranges calls;     // The last byte of each call that has a record.
    cm_record_ranges functions; // The code of each function that has one.
} cm_tail_tables;

/** The builder must be settled. */
cm_tail_tables cm_tail_tables_of(const cm_builder *builder);
void cm_tail_tables_deinit(cm_tail_tables *tables);
