// The queue of `crashmill run`: one SQLite file in a folder, which several processes may share.
//
// tables.h keeps each report once, with a row that says on which topic it stands. A handled report
// stays, so that it can be run again, until room.h needs its place. A result goes once it has been
// counted. Each write is synced to disk, and takes many reports at once. kept.h is what only this
// queue can do with its reports.
#pragma once

#include "queue/queue.h"

#define CM_LOCAL_QUEUE_FILE "queue.db"

typedef struct {
    const char *folder;
    uint64_t most_bytes; // For all files in the folder. Only a submitter needs it.
} cm_local_config;

/** Borrows the folder's name. The folder must exist, and the file is made when a side is opened. */
cm_queue *cm_local_queue_create(const cm_local_config *config);
