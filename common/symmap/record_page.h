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

/** Appends the page's ranges, of which the first starts at `key`. Fails if the bytes are damaged.
 */
bool cm_record_page_decode(cm_str bytes, uint64_t key, cm_record_ranges *ranges);
