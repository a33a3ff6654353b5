// The reports in a request's body, which may be compressed, a form, or a list.
#pragma once

#include "http/request.h"
#include "model/crash.h"

enum { CM_MOST_REPORTS_A_REQUEST = 1000 };

/** It borrows the request. All zero is empty. */
typedef struct {
    CM_VEC(cm_str) reports;
    bool is_dump_upload;     // As Crashpad and Breakpad send it.
    cm_origin annotations;   // Of such an upload.
    cm_error trailing_fault; // Of the list around the reports.
} cm_contents;

/** Refuses the request if it holds no report at all, or too many. */
bool cm_contents_init(cm_contents *contents, cm_request *request);
static inline void cm_contents_deinit(cm_contents *contents) { free(contents->reports.items); }
