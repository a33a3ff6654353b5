// Inlined calls that a format lists by depth, in any order, without naming their parents.
#pragma once

#include "symmap/builder.h"

typedef struct {
    uint64_t depth; // 0 for a call that the function itself makes.
    uint64_t start, end;
    uint32_t name;
    cm_position call;
} cm_inlined_range;

typedef CM_VEC(cm_inlined_range) cm_inline_list;

/** Adds each range under whatever covers it one level up, and empties the list. */
void cm_inline_list_flush(cm_inline_list *list, cm_builder *builder, uint32_t function);
