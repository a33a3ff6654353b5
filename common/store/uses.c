#include "store/uses.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

// A worker notes an image again only when its answer from the store expires, well within an hour.
enum { DAY = 24 * 3600, FILE_COVERS = DAY + 3600 };

bool cm_uses_note_upload(cm_backend *backend, const cm_debug_id *image, cm_error *err) {
    CM_SCOPED(cm_buf) now = {0};
    cm_buf_printf(&now, "%" PRId64 "\n", cm_clock_wall_us() / 1000000);
    return backend->write(backend, cm_store_key_of("uploaded", image->hex).text, cm_buf_str(&now),
                          err);
}

void cm_uses_note(cm_uses *uses, const cm_debug_id *image) {
    pthread_mutex_lock(&uses->lock);
    cm_string_set_add(&uses->ids, cm_str_of(image->hex));
    pthread_mutex_unlock(&uses->lock);
}

// Gives nothing unless there are new ones.
static void list_uses(cm_uses *uses, cm_buf *text) {
    int64_t now = cm_clock_wall_us() / 1000000;
    pthread_mutex_lock(&uses->lock);
    if (now < uses->begun_at || now >= uses->begun_at + DAY) {
        CM_SCOPED(cm_string_set) earlier = uses->ids;
        uses->ids = (cm_string_set){0};
        for (size_t i = uses->saved_count; i < earlier.all.count; i++)
            cm_string_set_add(&uses->ids, earlier.all.items[i]);
        uses->saved_count = 0;
        uses->begun_at = now;
        uses->writer = arc4random();
    }
    for (size_t i = 0; uses->ids.all.count > uses->saved_count && i < uses->ids.all.count; i++)
        cm_buf_printf(text, "%s\n", uses->ids.all.items[i].data);
    pthread_mutex_unlock(&uses->lock);
}

bool cm_uses_save(cm_uses *uses, cm_marker *marker, cm_error *err) {
    cm_backend *backend = marker->backend;
    CM_SCOPED(cm_buf) text = {0};
    list_uses(uses, &text);
    if (!text.size || backend->is_web_server)
        return true;
    cm_store_key key;
    snprintf(key.text, sizeof key.text, "used/%012" PRId64 "-%08x", uses->begun_at, uses->writer);
    if (!cm_marker_check(marker, CM_ANY_STORE, err) ||
        !backend->write(backend, key.text, cm_buf_str(&text), err))
        return false;
    uses->saved_count = 0;
    for (size_t i = 0; i < text.size; i++)
        uses->saved_count += text.data[i] == '\n';
    return true;
}

// 0 for a file that is not ours.
static int64_t time_of(cm_str key) {
    cm_str name = cm_str_base_name(key);
    uint64_t time;
    return cm_str_to_decimal(cm_str_cut(&name, "-"), &time) ? (int64_t)CM_MIN(time, UINT32_MAX) : 0;
}

static bool take_key(const char *key, void *keys, cm_error *err) {
    (void)err;
    if (time_of(cm_str_of(key)))
        cm_string_set_add(keys, cm_str_of(key));
    return true;
}

bool cm_recent_uses_read(cm_recent_uses *uses, cm_backend *backend, int64_t since, cm_error *err) {
    CM_SCOPED(cm_string_set) keys = {0};
    if (!backend->list(backend, "used", take_key, &keys, err))
        return false;
    uses->known_since = keys.all.count ? time_of(keys.all.items[0]) : 0;
    for (size_t i = 0; i < keys.all.count; i++) {
        CM_SCOPED(cm_file) file = {0};
        if (time_of(keys.all.items[i]) + FILE_COVERS >= since &&
            !cm_backend_load(backend, keys.all.items[i].data, &file, err))
            return false;
        for (cm_str rest = file.bytes, id; cm_str_next_line(&rest, &id);)
            cm_string_set_add(&uses->ids, id);
    }
    return true;
}

bool cm_uses_remove_old(cm_backend *backend, int64_t since, cm_error *err) {
    CM_SCOPED(cm_string_set) keys = {0};
    bool ok = backend->list(backend, "used", take_key, &keys, err);
    for (size_t i = 1; ok && i < keys.all.count && time_of(keys.all.items[i]) + FILE_COVERS < since;
         i++)
        ok = cm_backend_remove_if_there(backend, keys.all.items[i - 1].data, err);
    return ok;
}
