// A folder of reports that wait for the queue. Each file is one wrapped report, as `send` reads it,
// or a wrapped count of sessions. Any thread may call, and several processes may share a folder.
#pragma once

#include "intake/raw_report.h"

typedef struct cm_spool cm_spool;

/** Counts the reports that wait. The folder need not exist. */
cm_spool *cm_spool_create(const char *folder, uint64_t most_bytes);
void cm_spool_destroy(cm_spool *spool);
CM_DEFINE_DROP(cm_spool)

/** Closes a folder that exists to other users. */
void cm_spool_make_private(const cm_spool *spool);
/** Makes the folder, and tries a write as a report would. */
bool cm_spool_check(cm_spool *spool, cm_error *err);
/** Removes the folder if nothing waits in it, and then the one above if that is empty too. */
void cm_spool_remove_if_empty(const cm_spool *spool);

/** After success the report outlasts a power cut. */
bool cm_spool_put(cm_spool *spool, const cm_raw_report *raw_report, cm_error *err);

typedef struct {
    uint64_t reports, bytes;
    bool is_full;   // None fits, or one was refused and none has come or gone since.
    bool is_broken; // The last write failed.
} cm_spool_usage;

cm_spool_usage cm_spool_measure(cm_spool *spool);

/** Says which reports were delivered. Returns false if offering more is pointless. */
typedef bool (*cm_spool_taker)(const cm_raw_report *raw_reports, size_t count, bool *delivered,
                               void *context);

/** Offers each report once, oldest first, and removes those that were delivered. Returns false if
 *  one was not. For one thread at a time. */
bool cm_spool_drain(cm_spool *spool, cm_spool_taker take, void *context);
