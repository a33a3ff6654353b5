// What a mapping says about itself.
#pragma once

#include "model/id.h"

/** Each level includes those before it. Files store these numbers. */
typedef enum {
    CM_DETAIL_NONE = 0,
    CM_DETAIL_SYMBOLS = 1,
    CM_DETAIL_LINES = 2,
    CM_DETAIL_INLINES = 3,
} cm_detail;

typedef struct {
    cm_debug_id debug_id;
    cm_id code_id;
    char name[256], arch[32];
    cm_detail detail;
    uint64_t function_count;
    uint64_t missing_parts; // Such as `.dwo` files that were not found.
    uint64_t converter;     // The version of the code that read the debug file.
} cm_symmap_info;

/** Copies as much of `text` as fits into one of the text fields. */
static inline void cm_symmap_info_copy(char *field, size_t field_size, cm_str text) {
    text = cm_str_clip(text, field_size - 1);
    if (text.size)
        memcpy(field, text.data, text.size);
    field[text.size] = '\0';
}
