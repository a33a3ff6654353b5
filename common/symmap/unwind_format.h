// The constants of the unwind file, which docs/unwinding.md describes.
#pragma once

#define CM_UNWIND_MAGIC "\x89UNWIND\n"

enum {
    CM_UNWIND_VERSION = 1,
    CM_UNWIND_INDEX_ENTRY_SIZE = 8,
    CM_UNWIND_ROWS_PER_PAGE = 2048,
    CM_UNWIND_MAX_RULE_SIZE = 1024,
    CM_UNWIND_MAX_PAGE_SIZE = CM_UNWIND_ROWS_PER_PAGE * (CM_UNWIND_MAX_RULE_SIZE + 16),
};
