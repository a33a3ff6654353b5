#include "queue/local/room.h"

#include <fts.h>
#include <sys/stat.h>

#include "base/clock.h"

enum { MEASURE_EVERY_MS = 1000, TIMES_THE_WALK = 100, REMOVED_AT_ONCE = 16, LOG_BYTES = 64 << 20 };
enum { WAIT_DAYS = 30 }; // As long as Kafka keeps a pending report.

void cm_room_measure(cm_room *room) {
    int64_t start_ms = cm_clock_ms();
    if (start_ms < room->measure_at_ms)
        return;
    char *const roots[] = {(char *)room->config->folder, NULL};
    FTS *walk = fts_open(roots, FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    int64_t files = 0, logs = 0;
    for (FTSENT *each; walk && (each = fts_read(walk));) {
        cm_str name = cm_str_of(each->fts_level == 1 ? each->fts_name : NULL);
        if ((each->fts_info == FTS_F || each->fts_info == FTS_D) &&
            !cm_str_is(name, CM_LOCAL_QUEUE_FILE))
            *(cm_str_ends(name, "-wal") ? &logs : &files) += each->fts_statp->st_blocks * 512;
    }
    // The databases' logs grow and shrink between two walks, so room is kept for them.
    int64_t for_logs = CM_MIN((int64_t)room->config->most_bytes * 3 / 8, LOG_BYTES);
    room->other_bytes = files + CM_MAX(logs, for_logs);
    if (walk)
        fts_close(walk);
    int64_t now_ms = cm_clock_ms();
    room->measure_at_ms = now_ms + CM_MAX(MEASURE_EVERY_MS, (now_ms - start_ms) * TIMES_THE_WALK);
}

// Reports with a final result go first. Then come those with a provisional one, and those that have
// waited in vain for symbols or for a person.
static bool remove_oldest(cm_db *db) {
    cm_db_run(
        db,
        "DELETE FROM reports WHERE turn IN (SELECT turn FROM reports WHERE topic = " CM_SQL_DONE
        " AND turn < " CM_SQL_UNCOUNTED " ORDER BY turn LIMIT ?)",
        CM_INT(REMOVED_AT_ONCE));
    if (cm_db_changes(db))
        return true;
    cm_db_run(
        db,
        "DELETE FROM reports WHERE turn IN (SELECT turn FROM reports INDEXED BY waiting_reports"
        " WHERE topic IN (" CM_SQL_REJECTED ", " CM_SQL_PENDING ") AND (signature = '') * time < ?"
        " AND turn < " CM_SQL_UNCOUNTED " ORDER BY (signature = '') * time, turn LIMIT ?)",
        CM_INT((cm_db_now() - (int64_t)WAIT_DAYS * CM_DAY) * 1000), CM_INT(REMOVED_AT_ONCE));
    return cm_db_changes(db);
}

bool cm_room_make(const cm_room *room, cm_tables *tables, size_t bytes) {
    cm_db *db = tables->db;
    int64_t page = cm_db_run(db, "PRAGMA page_size"), pages = cm_db_run(db, "PRAGMA page_count");
    int64_t most = ((int64_t)room->config->most_bytes - room->other_bytes) / CM_MAX(page, 1);
    int64_t wanted = (int64_t)bytes / CM_MAX(page, 1) + 1;
    if (wanted > most && most > 0) // Nothing is removed for what can never fit.
        return false;
    bool fits = true;
    while (fits && pages + wanted > most &&
           pages - cm_db_run(db, "PRAGMA freelist_count") + wanted > most)
        fits = remove_oldest(db);
    if (pages > most) { // Free pages go back to the disk.
        CM_SCOPED(cm_buf) sql = {0};
        cm_buf_printf(&sql, "PRAGMA incremental_vacuum(%lld)", (long long)(pages - most));
        cm_db_script(db, cm_buf_cstr(&sql));
    }
    return fits;
}
