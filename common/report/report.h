// A report's bytes in, a crash out. report.c takes off the wrapper and the compression, and
// formats.c tells the format by the content. The readers lie in json/, text/ and dump/. Most of
// them gather a draft (draft.h, or dump/draft.h), and images.h ties the frames to their images.
// split.h finds the reports in a file that holds several.
#pragma once

#include "base/arena.h"
#include "model/client_stack.h"
#include "model/crash.h"
#include "store/store.h"

/** For one thread at a time. */
typedef struct cm_report_reader cm_report_reader;

cm_report_reader *cm_report_reader_create(void);
void cm_report_reader_destroy(cm_report_reader *reader);
CM_DEFINE_DROP(cm_report_reader)

typedef struct {
    cm_crash crash;
    cm_client_stacks client_stacks;
    cm_str body;     // The bytes without their wrapper.
    bool has_own_id; // If not, the id is a hash.
} cm_report;

/** Reads one report, which may be wrapped, compressed or in the store. `store` may be NULL. The
 *  report borrows `bytes`, and lives in the arena. */
bool cm_report_read(cm_report_reader *reader, cm_str bytes, cm_store *store, cm_arena *arena,
                    cm_report *report, cm_error *err);
/** Replaces compressed or UTF-16 bytes with plain ones. Fails past a report's size limit. */
bool cm_report_unpack(cm_str *bytes, cm_arena *arena, cm_error *err);
