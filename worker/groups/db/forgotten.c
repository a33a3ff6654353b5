#include "groups/db/forgotten.h"

void cm_forgotten_deinit(cm_forgotten *forgotten) { cm_user_hasher_destroy(forgotten->hasher); }

static cm_db_value hash_of(cm_forgotten *forgotten, cm_str user) {
    if (!forgotten->hasher)
        forgotten->hasher = cm_user_hasher_create(cm_str_of("forgotten"));
    return CM_TEXT(cm_hash_user(forgotten->hasher, user));
}

void cm_forgotten_refresh(cm_forgotten *forgotten, cm_db *db) {
    forgotten->latest = cm_db_run(db, "SELECT max(until) FROM forgotten");
}

void cm_forgotten_add(cm_forgotten *forgotten, cm_db *db, cm_str user, int64_t until) {
    cm_db_run(db,
              "INSERT INTO forgotten VALUES(?1, ?2)"
              " ON CONFLICT DO UPDATE SET until = max(until, ?2)",
              hash_of(forgotten, user), CM_INT(until));
}

bool cm_forgotten_covers(cm_forgotten *forgotten, cm_db *db, cm_str user, int64_t time) {
    if (!user.size || time >= forgotten->latest)
        return false;
    return cm_db_run(db, "SELECT ? < until FROM forgotten WHERE hash = ?", CM_INT(time),
                     hash_of(forgotten, user));
}
