#include "groups/triage/triage.h"

enum { MOST_ENTRIES = 200 };

const char *cm_status_name(cm_status status) {
    static const char *const names[CM_STATUS_COUNT] = {"open", "regressed", "fixed", "ignored"};
    return names[status];
}

cm_status cm_status_of(cm_str word) {
    cm_status status = CM_STATUS_COUNT - 1;
    while (status && !cm_str_is(word, cm_status_name(status)))
        status--;
    return status;
}

cm_triage cm_triage_read(cm_db *db, cm_str project, cm_str family, cm_arena *arena) {
    cm_triage triage = {0};
    sqlite3_stmt *rows = cm_db_query(db,
                                     "SELECT status, fixed_in, link, note, assignee FROM triage "
                                     "WHERE project = ? AND family = ?",
                                     CM_TEXT(project), CM_TEXT(family));
    while (cm_db_next(db, rows))
        triage = (cm_triage){cm_status_of(cm_db_bytes(rows, 0)), cm_db_text(rows, 1, arena),
                             cm_db_text(rows, 2, arena), cm_db_text(rows, 3, arena),
                             cm_db_text(rows, 4, arena)};
    return triage;
}

cm_history cm_history_read(cm_db *db, cm_str project, cm_str family, cm_arena *arena) {
    cm_history history = {0};
    sqlite3_stmt *rows = cm_db_query(db,
                                     "SELECT time, who, field, value FROM history WHERE project = "
                                     "? AND family = ? ORDER BY id DESC LIMIT ?",
                                     CM_TEXT(project), CM_TEXT(family), CM_INT(MOST_ENTRIES));
    while (cm_db_next(db, rows))
        CM_ROWS_PUSH(arena, &history,
                     (cm_history_entry){cm_db_int(rows, 0), cm_db_text(rows, 1, arena),
                                        cm_db_text(rows, 2, arena), cm_db_text(rows, 3, arena)});
    return history;
}

void cm_history_add(cm_db *db, cm_str project, cm_str family, cm_history_entry entry) {
    cm_db_run(db, "INSERT INTO history VALUES(NULL, ?, ?, ?, ?, ?, ?)", CM_TEXT(project),
              CM_TEXT(family), CM_INT(cm_db_now()), CM_TEXT(entry.who), CM_TEXT(entry.field),
              CM_TEXT(entry.value));
}
