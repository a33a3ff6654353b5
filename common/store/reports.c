// Reports that are too large for a topic. Each has a mark in the folder of the day that it came on,
// because a bucket's listing is all that tells its age.
#include <stdio.h>

#include "base/clock.h"
#include "base/string_set.h"
#include "store/layout.h"

enum { SECONDS_A_DAY = 24 * 60 * 60 };

static cm_store_key mark_of(int64_t days_ago, cm_str hex) {
    cm_store_key key;
    snprintf(key.text, sizeof key.text, "report-days/%.10s/%.*s",
             cm_clock_timestamp(cm_clock_wall_us() / 1000000 - days_ago * SECONDS_A_DAY).text,
             CM_STR_ARG(hex));
    return key;
}

bool cm_store_put_report(cm_store *store, cm_str bytes, cm_store_key *ref, cm_error *err) {
    cm_hash_hex hex = cm_hash_to_hex(cm_hash_str(bytes));
    cm_backend *backend = store->backend;
    *ref = cm_store_key_of("reports", hex.text);
    return backend->write(backend, mark_of(0, cm_str_of(hex.text)).text, cm_str_of("\n"), err) &&
           backend->write(backend, ref->text, bytes, err);
}

bool cm_store_get_report(cm_store *store, cm_str ref, cm_file *report, cm_error *err) {
    // Only the hash is taken from the message, so it cannot name any other file.
    cm_hash hash;
    if (!cm_hash_from_hex(cm_str_base_name(ref), &hash))
        return cm_fail(err, CM_MALFORMED, "'%.*s' is not a reference to a stored report",
                       CM_STR_ARG(ref));
    cm_store_key key = cm_store_key_of("reports", cm_hash_to_hex(hash).text);
    if (!cm_backend_load(store->backend, key.text, report, err))
        return cm_fail_in(err, "the report was sent by way of the store%s",
                          err->code == CM_NOT_FOUND ? ", and may have outlived --report-retention"
                                                    : "");
    return cm_hash_equal(cm_hash_str(report->bytes), hash) ||
           cm_fail(err, CM_MALFORMED, "the stored report %s is damaged", key.text);
}

typedef struct {
    cm_store_key first_kept;
    cm_string_set expired; // Marks.
    cm_intmap kept;        // By a hash of the report's name.
} census;

static void census_deinit(census *found) {
    cm_string_set_deinit(&found->expired);
    cm_intmap_deinit(&found->kept);
}

static bool take_mark(const char *key, void *context, cm_error *err) {
    (void)err;
    census *found = context;
    if (strcmp(key, found->first_kept.text) < 0)
        cm_string_set_add(&found->expired, cm_str_of(key));
    else
        *cm_intmap_at(&found->kept, cm_hash64(cm_str_base_name(cm_str_of(key)), 0)) = 1;
    return true;
}

// The same bytes may have come again, even since the listing.
static bool came_again(cm_backend *backend, const census *found, cm_str hex) {
    CM_SCOPED(cm_file) mark = {0};
    cm_error err;
    return cm_intmap_get(&found->kept, cm_hash64(hex, 0)) ||
           cm_backend_load(backend, mark_of(0, hex).text, &mark, &err);
}

// Other workers do the same at the same time.
static bool remove_if_there(cm_backend *backend, const char *key, cm_error *err) {
    return backend->remove(backend, key, err) || err->code == CM_NOT_FOUND;
}

bool cm_store_expire_reports(cm_store *store, unsigned days, bool (*should_stop)(void),
                             size_t *removed, cm_error *err) {
    cm_backend *backend = store->backend;
    CM_SCOPED(census) found = {.first_kept = mark_of(days, (cm_str){0})};
    *removed = 0;
    if (!backend->list(backend, "report-days", take_mark, &found, err))
        return false;
    for (uint32_t i = 1; i < cm_string_set_count(&found.expired) && !should_stop(); i++) {
        cm_str mark = cm_string_set_get(&found.expired, i), hex = cm_str_base_name(mark);
        cm_hash hash;
        bool is_due = cm_hash_from_hex(hex, &hash) && !came_again(backend, &found, hex);
        if ((is_due &&
             !remove_if_there(backend, cm_store_key_of("reports", cm_hash_to_hex(hash).text).text,
                              err)) ||
            !remove_if_there(backend, mark.data, err))
            return false;
        *removed += is_due;
    }
    return true;
}
