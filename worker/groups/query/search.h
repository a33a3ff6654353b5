// Finds what people paste: a function, a file, a library, a message, an id or a row of a stack.
#pragma once

#include "groups/query/selection.h"

typedef struct {
    CM_VEC(cm_str) words; // In lower case.
    cm_str *matches;      // By variant: a line that it was found in, or empty.
    bool *is_found;       // By variant.
} cm_search;

/** Keeps the rows that have the filter's words, if it has any. The result lives in the selection's
 *  arena. */
cm_search cm_search_narrow(cm_selection *selection);
/** The line that best shows why a group was found. */
cm_str cm_search_match(const cm_search *search, const cm_selection *selection, uint32_t group);
