#include "groups/db/confirmed_time.h"

#include "base/clock.h"

static void set(cm_confirmed_time *confirmed, int64_t time) {
    *confirmed = (cm_confirmed_time){time, time - cm_clock_ms() / 1000};
}

void cm_confirmed_time_load(cm_confirmed_time *confirmed, cm_db *db) {
    set(confirmed, cm_db_run(db, "SELECT ifnull((SELECT time FROM confirmed_time),"
                                 " (SELECT max(last_seen) FROM groups))"));
}

void cm_confirmed_time_note(cm_confirmed_time *confirmed, int64_t time) {
    if (time > confirmed->time)
        set(confirmed, CM_MIN(time, cm_db_now()));
}

void cm_confirmed_time_advance(cm_confirmed_time *confirmed, cm_db *db) {
    if (!confirmed->time)
        return;
    int64_t reckoned = confirmed->offset + cm_clock_ms() / 1000, now = cm_db_now();
    set(confirmed, now <= reckoned + CM_HOUR ? now : reckoned);
    cm_db_run(db, "INSERT OR REPLACE INTO confirmed_time VALUES(1, ?)", CM_INT(confirmed->time));
}
