// Debug files to mappings, which must then read back.
#include "convert/convert.h"
#include "symmap/reader.h"
#include "targets.h"

static bool takes(cm_str bytes) {
    return cm_convert_probe(bytes) && !cm_symmap_probe(bytes) && !fuzz_binary_reports.takes(bytes);
}

static bool read_back(const cm_converted *converted, void *context, cm_error *err) {
    (void)context, (void)err;
    fuzz_require(fuzz_read_mapping(converted->mapping), "a written mapping reads back");
    return true;
}

static void run(cm_str bytes) {
    cm_error err = {0};
    cm_debug_file file = {.bytes = bytes, .path = "fuzzed"};
    fuzz_require(cm_convert(&file, read_back, NULL, &err) || err.text[0], "a refusal has a cause");
}

const fuzz_target fuzz_debug_files = {"debug_files", takes, run};
