#include "groups/db/upgrade.h"

#include "groups/columns/column_writer.h"
#include "groups/db/search_text.h"

void cm_upgrade_finish(cm_db *db, int64_t from_version) {
    if (from_version >= 3)
        return;
    CM_SCOPED(cm_column_writer) columns = {.db = db};
    // The rows are sorted before the first is given, so changing them does not disturb the query.
    sqlite3_stmt *rows = cm_db_query(
        db, "SELECT key, variant, user, release, time FROM crashes WHERE variant ORDER BY time");
    while (cm_db_next(db, rows)) {
        const cm_slot_values values = {cm_db_int(rows, 1), cm_db_int(rows, 2), cm_db_int(rows, 3),
                                       .time = cm_db_int(rows, 4)};
        cm_db_run(db, "UPDATE crashes SET slot = ? WHERE key = ?",
                  CM_INT(cm_column_writer_add(&columns, &values)), CM_INT(cm_db_int(rows, 0)));
    }
    cm_column_writer_flush(&columns);
    cm_db_run(db, "UPDATE samples SET (release, slot) = (SELECT release, slot FROM crashes WHERE "
                  "key = crash)");
    rows = cm_db_query(db, "SELECT id FROM variants");
    while (cm_db_next(db, rows))
        cm_search_text_renew(db, cm_db_int(rows, 0));
}
