#include "store/marker.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/hash.h"

#define MARKER_KEY "crashmill-store"

// A process that starts during an outage takes an empty mount point for a new store, and marks it.
// So a store that has taken another's place proves nothing until it has lasted this long.
static const uint64_t trusted_after_us = 24ULL * 60 * 60 * 1000000;

typedef enum { MARKED, UNMARKED, EMPTY, REFUSED, FAILED } finding;

void cm_marker_note_file(cm_marker *marker, const char *key) {
    if (marker->was_marked)
        return;
    pthread_mutex_lock(&marker->lock);
    snprintf(marker->known_file.text, sizeof marker->known_file.text, "%s", key);
    pthread_mutex_unlock(&marker->lock);
}

static cm_store_key known_file_of(cm_marker *marker) {
    pthread_mutex_lock(&marker->lock);
    cm_store_key key = marker->known_file;
    pthread_mutex_unlock(&marker->lock);
    return key;
}

bool cm_marker_knows_store(cm_marker *marker) {
    return marker->was_marked || known_file_of(marker).text[0];
}

// Ends the listing at the first file that is named as ours are.
static bool take_known_file(const char *key, void *context, cm_error *err) {
    cm_hash hash;
    if (!cm_hash_from_hex(cm_str_head(cm_str_base_name(cm_str_of(key)), 32), &hash))
        return true;
    cm_marker_note_file(context, key);
    err->code = CM_OK;
    return false;
}

static finding look_for_files(cm_marker *marker, cm_error *err) {
    static const char *const folders[] = {"ids", "report-days", "reports"};
    cm_backend *backend = marker->backend;
    cm_store_key known_file = known_file_of(marker);
    CM_SCOPED(cm_file) file = {0};
    if (known_file.text[0] && cm_backend_load(backend, known_file.text, &file, err))
        return UNMARKED;
    for (size_t i = 0; i < CM_COUNT(folders) && !backend->is_web_server; i++)
        if (!backend->list(backend, folders[i], take_known_file, marker, err) &&
            err->code != CM_NOT_FOUND)
            return err->code == CM_OK ? UNMARKED : FAILED;
    return EMPTY;
}

static finding read_marker(cm_marker *marker, uint64_t *made_at, cm_error *err) {
    cm_backend_read read = {.key = MARKER_KEY};
    cm_backend_load_all(marker->backend, &read, 1);
    CM_SCOPED(cm_file) file = read.file;
    cm_str text = cm_str_trim(file.bytes);
    *made_at = 0;
    if (read.error.code == CM_NOT_FOUND)
        return marker->was_marked ? EMPTY : look_for_files(marker, err);
    if (read.error.code != CM_OK) {
        if (read.may_be_absent && !marker->was_marked && look_for_files(marker, err) == UNMARKED)
            return UNMARKED;
        *err = read.error;
        return read.is_refused ? REFUSED : FAILED;
    }
    if (!text.size || cm_str_to_decimal(text, made_at))
        return MARKED;
    cm_error_set(err, CM_UNAVAILABLE, "%s/" MARKER_KEY " is not a store's marker",
                 marker->backend->name);
    return FAILED;
}

// Sets `err` to CM_UNAVAILABLE unless it finds the store.
static finding look(cm_marker *marker, uint64_t wanted, cm_error *err) {
    uint64_t made_at;
    cm_waiting_begin();
    finding found = read_marker(marker, &made_at, err);
    cm_waiting_end();
    if (found == EMPTY)
        cm_error_set(err, CM_UNAVAILABLE, "the store %s has no file " MARKER_KEY "; is it mounted?",
                     marker->backend->name);
    if (found != MARKED && found != UNMARKED) {
        err->code = CM_UNAVAILABLE;
        return found;
    }
    uint64_t known = marker->made_at;
    if (made_at > CM_MIN(known, wanted) &&
        made_at + trusted_after_us > (uint64_t)cm_clock_wall_us()) {
        cm_error_set(err, CM_UNAVAILABLE,
                     "a new store has taken the place of %s; mount the earlier one, or, if that "
                     "is lost, empty the file " MARKER_KEY,
                     marker->backend->name);
        return FAILED;
    }
    marker->made_at = made_at;
    if (found == MARKED)
        marker->was_marked = true;
    return found;
}

void cm_marker_init(cm_marker *marker, cm_backend *backend) {
    *marker = (cm_marker){.backend = backend, .made_at = CM_ANY_STORE};
    pthread_mutex_init(&marker->lock, NULL);
    if (!backend->is_remote) // The share may go before its first use.
        look(marker, CM_ANY_STORE, &(cm_error){0});
}

void cm_marker_deinit(cm_marker *marker) { pthread_mutex_destroy(&marker->lock); }

bool cm_marker_check(cm_marker *marker, uint64_t made_at, cm_error *err) {
    finding found = look(marker, made_at, err);
    return found == MARKED || found == UNMARKED;
}

// A failure does no harm: the store's other files still show that it is there.
static void mark_older_store(cm_marker *marker) {
    cm_error ignored;
    if (marker->backend->write(marker->backend, MARKER_KEY, cm_str_of("0\n"), &ignored))
        marker->made_at = 0;
}

bool cm_marker_adopt(cm_marker *marker, cm_error *err) {
    finding found = look(marker, CM_ANY_STORE, err);
    if (found == UNMARKED)
        mark_older_store(marker);
    return found == MARKED || found == UNMARKED;
}

static bool mark_if_first(cm_str present, cm_buf *next, void *context, cm_error *err) {
    (void)context;
    (void)err;
    if (!present.size)
        cm_buf_printf(next, "%lld\n", (long long)cm_clock_wall_us());
    return true;
}

bool cm_marker_prepare(cm_marker *marker, cm_error *err) {
    cm_backend *backend = marker->backend;
    if (backend->is_web_server)
        return cm_fail(err, CM_USAGE,
                       "%s is a web server, which is only read; use a folder or s3://, or give "
                       "'symbols add' the --upload-token of a 'crashmill serve'",
                       backend->name);
    bool was_known = marker->must_exist || cm_marker_knows_store(marker);
    finding found = look(marker, CM_ANY_STORE, err);
    // A key may have the right to write and not to read, so after a refusal the write decides.
    if (found == UNMARKED || (found == REFUSED && !marker->was_marked))
        mark_older_store(marker);
    if (found != EMPTY || was_known)
        return found != EMPTY && found != FAILED;
    if (backend->update(backend, MARKER_KEY, mark_if_first, NULL, err))
        return cm_marker_check(marker, CM_ANY_STORE, err);
    if (!backend->is_remote) // Mostly only root may write to an empty mount point.
        err->code = CM_UNAVAILABLE;
    return false;
}
