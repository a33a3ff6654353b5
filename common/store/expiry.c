// Removing the stored reports whose marks are old.
#include "base/clock.h"
#include "store/state.h"
#include "store/store.h"

enum { SECONDS_A_DAY = 24 * 60 * 60 };

typedef struct {
    cm_store_key first_kept;
    cm_string_set expired; // Marks.
    cm_string_set kept;    // The names of reports.
} marks;

static void marks_deinit(marks *found) {
    cm_string_set_deinit(&found->expired);
    cm_string_set_deinit(&found->kept);
}

static bool take_mark(const char *key, void *context, cm_error *err) {
    (void)err;
    marks *found = context;
    cm_str name = cm_str_base_name(cm_str_of(key));
    if (!cm_hash_from_hex(name, &(cm_hash){0}))
        return true;
    if (strcmp(key, found->first_kept.text) < 0)
        cm_string_set_add(&found->expired, cm_str_of(key));
    else
        cm_string_set_add(&found->kept, name);
    return true;
}

// A report in clear is named by its bytes, which may have come again, even since the listing.
static bool check_if_due(cm_backend *backend, marks *found, cm_str name, bool *is_due,
                         cm_error *err) {
    size_t count = cm_string_set_count(&found->kept);
    *is_due = false;
    if (cm_string_set_add(&found->kept, name) < count) // Adding it also has it removed only once.
        return true;
    CM_SCOPED(cm_file) mark = {0};
    cm_store_key today = cm_store_mark_of(cm_clock_wall_us() / 1000000, name);
    if (cm_backend_load(backend, today.text, &mark, err))
        return true;
    *is_due = err->code == CM_NOT_FOUND;
    return *is_due;
}

// Other workers do the same at the same time.
static bool expire(cm_store *store, marks *found, cm_str mark, size_t *removed, cm_error *err) {
    cm_backend *backend = store->backend;
    cm_str name = cm_str_base_name(mark);
    bool is_due;
    if (!check_if_due(backend, found, name, &is_due, err))
        return false;
    if (is_due &&
        !cm_backend_remove_if_there(backend, cm_store_key_of("reports", name.data).text, err))
        return false;
    *removed += is_due;
    return cm_backend_remove_if_there(backend, mark.data, err);
}

bool cm_store_remove_old_reports(cm_store *store, unsigned days, cm_should_stop should_stop,
                                 void *context, size_t *removed, cm_error *err) {
    cm_backend *backend = store->backend;
    *removed = 0;
    if (backend->is_web_server)
        return true;
    if (!cm_marker_adopt(&store->marker, err))
        return !cm_marker_knows_store(&store->marker);
    int64_t now = cm_clock_wall_us() / 1000000;
    CM_SCOPED(marks)
    found = {.first_kept = cm_store_mark_of(now - (int64_t)days * SECONDS_A_DAY, (cm_str){0})};
    if (!backend->list(backend, "report-days", take_mark, &found, err))
        return false;
    if (cm_string_set_count(&found.expired) == 1)
        return true;
    // An outage may have cut the listing short.
    if (!cm_store_check_before_removal(store, now, err))
        return false;
    for (uint32_t i = 1; i < cm_string_set_count(&found.expired) && !should_stop(context); i++)
        if (!expire(store, &found, cm_string_set_get(&found.expired, i), removed, err))
            return false;
    return true;
}
