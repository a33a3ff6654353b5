// Where a deployment's reports wait.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/memory.h"

typedef struct {
    const char *chosen; // --spool, or NULL.
    const char *store, *brokers, *topic;
} cm_spool_config;

/** All zero is empty. */
typedef struct {
    /** Reports are written to the first. The rest are ours under another order of the brokers. */
    CM_VEC(const char *) current;
    const char *legacy; // Where release 0.1.0 put them by default. May be NULL.
    cm_arena arena;
} cm_spool_folders;

/** Makes no folder. Fails if the spool would lie inside the store. */
bool cm_spool_folders_init(cm_spool_folders *folders, const cm_spool_config *config, cm_error *err);
void cm_spool_folders_deinit(cm_spool_folders *folders);
