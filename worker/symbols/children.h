// Uploads several files at once, each in a child process of its own.
#pragma once

#include "symbols/limits.h"
#include "symbols/upload.h"
#include "symbols/walk.h"

typedef struct {
    cm_upload_target target; // Not used yet: children must not share its connections.
    const char *stdin_name;
    cm_limits limits;
    size_t parallel;
    /** Both are called in this process. Files are reported in order. */
    void (*report)(const cm_found_file *file, const cm_upload_report *report, void *context);
    void (*progress)(size_t files_done, uint64_t bytes_done, void *context);
    void *context;
} cm_upload_plan;

/** The process must have only one thread. */
void cm_upload_files(const cm_upload_plan *plan, const cm_found_files *files);
