// The groups database. schema.c describes its tables. The writer in ingest/ fills them, families/
// joins family ids, alerts/ marks the groups that changed, and queries.h gives typed rows to all
// that shows them.
#pragma once

#include "db/db.h"

typedef enum {
    CM_DB_READ,
    CM_DB_READ_OR_EMPTY, // A file that does not exist yet reads as an empty database.
    CM_DB_CHANGE,
    CM_DB_CREATE,
} cm_db_mode;

/** A reader sees the database as it was at one moment. Any mode upgrades a file of an earlier
 *  version. Returns NULL on failure, also for a file of a later version or of another program,
 *  which it leaves untouched. */
cm_db *cm_db_create(const char *path, cm_db_mode mode, cm_error *err);
