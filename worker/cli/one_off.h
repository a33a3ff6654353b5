// What the commands share that look at the reports in a few files.
#pragma once

#include "cli/local_files.h"
#include "cli/settings.h"
#include "cli/source_flags.h"

#define CM_ONE_OFF_FLAGS                                                                           \
    &cm_flag_optional_store, CM_STORE_CACHE_FLAGS, &cm_flag_rules, &cm_flag_json, CM_SOURCE_FLAGS

/** It must not move. All zero is empty. Its settings may be changed before the first run. */
typedef struct {
    cm_setup setup;
    cm_downloads *downloads;
    cm_local_files local; // Empty with --store.
    cm_engine *engine;
    bool as_json;
    bool takes_results;  // An input that is a result is read as one, and signed again.
    bool takes_one_each; // A file with several reports is refused.
    bool prints_advice;  // Its text says why frames lack names, so stderr need not.
    bool has_printed;
} cm_one_off;

/** With no --store, it opens the files that reports name. There are no caches in memory, which a
 *  short run would only fill. */
bool cm_one_off_init(cm_one_off *self, const cm_arguments *args, cm_error *err);
void cm_one_off_deinit(cm_one_off *self);

/** Takes the outcome of a report that could be read. Returns false to refuse it. */
typedef bool (*cm_one_off_take)(const cm_outcome *outcome, void *context, cm_error *err);

/** Passes on the outcome of each report in the files, and prints the refusals. Returns false if
 * there were any. `take` may call it again. */
bool cm_one_off_run(cm_one_off *self, const cm_texts *paths, cm_one_off_take take, void *context);
/** Prints one answer: a line of JSON, or text that an empty line parts from the last. */
void cm_one_off_print(cm_one_off *self, cm_str answer);
