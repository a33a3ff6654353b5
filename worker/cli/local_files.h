// What a command does with no --store: its settings for symbols/local.h, and what it tells the
// user.
#pragma once

#include "cli/arguments.h"
#include "pipeline/pipeline.h"
#include "symbols/local.h"

/** All zero is empty. */
typedef struct {
    cm_local_symbols *symbols;
    cm_sources sources;
    cm_string_set servers, warnings;
} cm_local_files;

/** Gives `settings` the user's cache in place of its store. The caller deinitialises `self`, also
 *  after a failure. */
bool cm_local_files_init(cm_local_files *self, const cm_arguments *args, cm_settings *settings,
                         cm_error *err);
void cm_local_files_deinit(cm_local_files *self);

/** Says why the crash's frames lack names: as its images' advice, or else once on stderr. */
void cm_local_files_advise(cm_local_files *self, const cm_crash *crash, bool sets_advice);
