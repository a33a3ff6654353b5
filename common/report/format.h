// What the reader of a report format is given, and the table row that it fills in.
#pragma once

#include "base/json.h"
#include "model/client_stack.h"
#include "report/images.h"

typedef struct cm_report_reader cm_report_reader;

/** Fills the zeroed crash, which borrows `bytes` and lives in the arena. */
typedef bool cm_report_read_function(cm_report_reader *reader, cm_str bytes, cm_arena *arena,
                                     cm_crash *crash, cm_error *err);

/** Scratch space, which is kept from one report to the next. */
struct cm_report_reader {
    /** Reads a report that came inside another: a dump or text, which may be compressed. */
    cm_report_read_function *read_attachment;
    cm_json *json;
    cm_image_list images;
    cm_hash content_hash; // Of what was read, where a reader sets it. It stands in for an id.
    cm_client_stacks client_stacks; // Of the dump that was read.
};

typedef struct {
    bool (*probe)(cm_str bytes);
    cm_report_read_function *read;
} cm_report_format;

/** Makes the reader and the crash ready for another reading. */
void cm_report_reader_reset(cm_report_reader *reader, cm_crash *crash);

static inline bool cm_report_starts_with_brace(cm_str bytes) {
    return cm_str_starts(cm_str_trim(bytes), "{");
}
/** Whether the text starts as only JSON does. */
bool cm_report_opens_object(cm_str text);
/** Whether the first bytes hold few control characters. */
bool cm_report_is_text(cm_str bytes);

/** Fails past the limit on images or threads. Call it before spending memory on them. */
bool cm_report_check_counts(uint64_t images, uint64_t threads, cm_error *err);

/** The name that a report gives for a frame, demangled. NULL for none, or for a placeholder. */
const cm_location *cm_report_location(cm_arena *arena, cm_location given);
