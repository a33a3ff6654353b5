#include "groups/db/db.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "groups/db/schema.h"
#include "groups/db/upgrade.h"

static const cm_db_schema schema = {0x636d6c6c, CM_SCHEMA_VERSION, cm_schema_steps,
                                    cm_upgrade_finish};

static cm_db *open_for_writing(const char *path) {
    cm_db *db = cm_db_open(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    cm_db_version(db, &schema); // To leave another program's file untouched.
    cm_db_script(db,
                 "PRAGMA cache_size = -196608; PRAGMA secure_delete = FAST;"
                 "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                 "PRAGMA wal_autocheckpoint = 10000; PRAGMA journal_size_limit = 268435456");
    cm_db_upgrade(db, &schema); // It sorts all crashes, which takes temporary files.
    cm_db_script(db, "PRAGMA temp_store = MEMORY");
    return db;
}

static cm_db *open_for_reading(const char *path, bool exists) {
    cm_db *db = exists ? cm_db_open(path, SQLITE_OPEN_READONLY) : open_for_writing(NULL);
    int64_t version = cm_db_version(db, &schema);
    if (version < CM_SCHEMA_VERSION && cm_db_check(db, &(cm_error){0})) {
        cm_db_destroy(db);
        db = open_for_writing(version ? path : NULL);
    }
    // One transaction, so that all of an answer is of one moment.
    cm_db_script(db, "PRAGMA temp_store = MEMORY; BEGIN");
    return db;
}

static bool prepare_place(const char *path, cm_db_mode mode, cm_error *err) {
    if (errno != ENOENT)
        return cm_fail_errno(err, path);
    if (mode == CM_DB_READ || mode == CM_DB_CHANGE)
        return cm_fail(err, CM_NOT_FOUND,
                       "there is no database at %s: 'crashmill groups ingest' makes it", path);
    const char *slash = strrchr(path, '/');
    if (mode != CM_DB_CREATE || !slash || slash == path)
        return true;
    char *folder = cm_format("%.*s", (int)(slash - path), path);
    bool ok = cm_file_make_folders(folder, err);
    free(folder);
    return ok;
}

cm_db *cm_db_create(const char *path, cm_db_mode mode, cm_error *err) {
    bool exists = stat(path, &(struct stat){0}) == 0;
    if (!exists && !prepare_place(path, mode, err))
        return NULL;
    cm_db *db = mode < CM_DB_CHANGE ? open_for_reading(path, exists) : open_for_writing(path);
    if (cm_db_check(db, err))
        return db;
    cm_db_destroy(db);
    return NULL;
}
