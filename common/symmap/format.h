// The constants of the `.symmap` format, which docs/symmap.md describes.
#pragma once

#define CM_SYMMAP_MAGIC "\x89SYMMAP\n"

enum {
    CM_SYMMAP_VERSION = 1,
    CM_SYMMAP_HASH_AT = 12,
    CM_SYMMAP_HEADER_SIZE = 28,
    CM_SYMMAP_PAGE_ENTRY_SIZE = 16,
    CM_SYMMAP_PAGE_ROWS = 4096,
    CM_SYMMAP_HANDLER_ENTRY_SIZE = 17,
    CM_SYMMAP_MAX_STRING_SIZE = 32 * 1024 - 1,
    CM_SYMMAP_MAX_STRING_SHIFT = 11,
    CM_SYMMAP_MAX_PAGE_SIZE = (CM_SYMMAP_MAX_STRING_SIZE + 1) << CM_SYMMAP_MAX_STRING_SHIFT,
};

/** A reader skips kinds that it does not know. */
typedef enum {
    CM_SECTION_INFO = 1,
    CM_SECTION_ROWS = 2,
    CM_SECTION_NAMES = 3,
    CM_SECTION_FILES = 4,
    CM_SECTION_HANDLER_ENTRIES = 5,
    CM_SECTION_LAYOUT = 6,
    CM_SECTION_DECLARATIONS = 7,
    CM_SECTION_CALLS = 8,
    CM_SECTION_TAIL_CALLED = 9,
    CM_SECTION_RECORDS = 10,
    CM_SECTION_COUNT,
} cm_symmap_section;
