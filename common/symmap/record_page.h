// One page of a table from ranges of code to the numbers of their records of tail calls.
#pragma once

#include "base/buf.h"
#include "base/memory.h"

typedef struct {
    uint64_t start;
    uint32_t size, record;
} cm_record_range;

/** Ascending, with no overlaps. */
typedef CM_VEC(cm_record_range) cm_record_ranges;

enum { CM_RECORD_COLUMNS = 3 };

/** Appends to the empty columns, which together are the page. */
void cm_record_page_encode(const cm_record_range *ranges, size_t count,
                           cm_buf columns[CM_RECORD_COLUMNS]);

/** One block for `free`. */
typedef struct cm_record_page cm_record_page;

/** Returns NULL if the bytes are damaged. */
cm_record_page *cm_record_page_decode(cm_str bytes, size_t *memory);
/** The record at this distance from the page's first range, or 0. */
uint32_t cm_record_page_find(const cm_record_page *page, uint64_t offset);
