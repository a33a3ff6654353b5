// The fuzz targets. Each takes the inputs of its kind, which it tells by their content.
#pragma once

#include "pipeline/pipeline.h"

typedef struct {
    const char *name;
    bool (*takes)(cm_str bytes);
    /** Ends the process where it finds a fault. */
    void (*run)(cm_str bytes);
} fuzz_target;

extern const fuzz_target fuzz_json_reports, fuzz_text_reports, fuzz_binary_reports,
    fuzz_debug_files, fuzz_own_files;

#define FUZZ_TARGETS                                                                               \
    &fuzz_json_reports, &fuzz_text_reports, &fuzz_binary_reports, &fuzz_debug_files, &fuzz_own_files

/** Ends the process unless something that must hold for every input does. */
void fuzz_require(bool holds, const char *what);

/** Takes a file of reports to its results. */
void fuzz_symbolicate(cm_str file);
/** Takes a form's body apart, and symbolicates its files. */
void fuzz_form(cm_str body);
/** Takes the data of a gRPC call. */
void fuzz_grpc_call(cm_str data);
/** Looks offsets up in a mapping and its unwind rules. False if it is damaged. */
bool fuzz_read_mapping(cm_str file);
/** Takes a level's letter, how many bytes to cut, a sized mask, and a report. */
void fuzz_cached_values(cm_str bytes);
/** Takes a sized unwind rule, and a dump to walk by it. */
void fuzz_walk_by_rule(cm_str bytes);

/** The default rules, and the store $FUZZ_STORE. They last as long as the process. */
cm_settings fuzz_settings(void);
/** Runs a report through an engine of its own. */
void fuzz_run_once(const cm_settings *settings, cm_str report);
