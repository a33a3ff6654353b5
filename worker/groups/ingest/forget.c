#include "groups/ingest/forget.h"

#include "groups/alerts/alerts.h"
#include "groups/db/releases.h"
#include "groups/families/families.h"
#include "groups/ingest/writer.h"
#include "pipeline/user_hash.h"

// Anyone could test guesses against what is kept of a name with no secret in it, so such a name is
// kept only if results are seen to use it.
static int64_t remove_name(cm_writer *writer, cm_str name, bool is_secret, int64_t until) {
    int64_t removed = cm_writer_forget(writer, name);
    if (name.size && (removed || is_secret))
        cm_writer_keep_out(writer, name, until);
    return removed;
}

static int64_t remove_hashed(cm_writer *writer, cm_str user, cm_str key, int64_t until) {
    // Crashes may be stored under the hash with the empty key, which HMAC pads with zeros.
    cm_user_hasher *hasher = cm_user_hasher_create(cm_str_or(key, (cm_str){"", 1}));
    int64_t removed = remove_name(writer, cm_hash_user(hasher, user), key.size, until);
    cm_user_hasher_destroy(hasher);
    return removed;
}

static int64_t remove_user(cm_writer *writer, cm_str user, cm_str key, int64_t until) {
    int64_t removed = remove_name(writer, user, false, until);
    removed += remove_hashed(writer, user, (cm_str){0}, until);
    if (key.size)
        removed += remove_hashed(writer, user, key, until);
    CM_SCOPED(cm_buf) hash = {0};
    cm_buf_add_lower(&hash, cm_str_trim(user));
    if (cm_forget_is_hash(cm_buf_str(&hash)))
        removed += remove_name(writer, cm_buf_str(&hash), true, until);
    return removed;
}

// Deleted rows linger in unused parts of pages, and in the write-ahead log.
static bool rewrite_file(cm_db *db, cm_error *err) {
    cm_db_run(db, "PRAGMA temp_store = FILE");
    cm_db_run(db, "VACUUM");
    return cm_db_empty_log(db, err);
}

bool cm_forget_user(cm_db *db, const cm_forget_config *config, int64_t *removed, cm_error *err) {
    CM_AUTO(cm_writer) writer = cm_writer_create(db, 0);
    *removed = remove_user(writer, config->user, config->key, config->until);
    if (!cm_writer_commit(writer, err))
        return false;
    cm_db_begin(db);
    cm_families_arrange(db);
    cm_releases_arrange(db);
    cm_alerts_renew(db);
    return cm_db_commit(db, err) && rewrite_file(db, err);
}
