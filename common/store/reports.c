// Reports that are too large for a topic. A reference is PATH:STORE:KEY, where STORE is the time in
// the store's marker. A reference that is only a path names a report in clear, by its hash.
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "store/cipher.h"
#include "store/state.h"
#include "store/store.h"

typedef struct {
    cm_hash name;
    uint64_t store_made_at;
    bool has_key;
    cm_cipher_key key;
} reference;

static cm_store_key path_of(const reference *report) {
    return cm_store_key_of("reports", cm_hash_to_hex(report->name).text);
}

static bool write_report(cm_store *store, cm_str bytes, reference *report, cm_error *err) {
    cm_backend *backend = store->backend;
    if (!cm_store_prepare(store, err))
        return false;
    report->store_made_at = store->marker.made_at;
    CM_SCOPED(cm_buf) encrypted = {0};
    if (getentropy(&report->name, sizeof report->name) != 0)
        return cm_fail_errno(err, "getentropy");
    if (!cm_encrypt(bytes, &report->key, &encrypted, err))
        return false;
    // A mark from a clock that is behind would have the report removed at once.
    int64_t now;
    if (!backend->read_clock(backend, &now, err))
        now = cm_clock_wall_us() / 1000000;
    cm_store_key mark = cm_store_mark_of(now, cm_str_of(cm_hash_to_hex(report->name).text));
    bool ok = backend->write(backend, mark.text, cm_str_of("\n"), err) &&
              backend->write(backend, path_of(report).text, cm_buf_str(&encrypted), err);
    // A share may have gone meanwhile, and left its mount point to take or refuse the files.
    if (!backend->is_remote && !cm_marker_check(&store->marker, CM_ANY_STORE, err))
        return false;
    return ok;
}

bool cm_store_put_report(cm_store *store, cm_str bytes, cm_store_key *ref, cm_error *err) {
    reference report;
    cm_waiting_begin();
    bool ok = write_report(store, bytes, &report, err);
    cm_waiting_end();
    if (!ok) {
        err->code = err->code == CM_DENIED || err->code == CM_USAGE ? CM_DENIED : CM_UNAVAILABLE;
        return false;
    }
    char key[2 * sizeof report.key.bytes + 1];
    cm_hex_encode(report.key.bytes, sizeof report.key.bytes, key);
    snprintf(ref->text, sizeof ref->text, "%.64s:%" PRIu64 ":%s", path_of(&report).text,
             report.store_made_at, key);
    return true;
}

// Only the name is taken from the path, so a message cannot name any other file.
static bool parse_reference(cm_str text, reference *report) {
    *report = (reference){.store_made_at = CM_ANY_STORE, .has_key = cm_str_holds(text, ":")};
    if (!cm_hash_from_hex(cm_str_base_name(cm_str_cut(&text, ":")), &report->name))
        return false;
    if (!report->has_key)
        return true;
    CM_SCOPED(cm_buf) key = {0};
    if (!cm_str_to_decimal(cm_str_cut(&text, ":"), &report->store_made_at) ||
        !cm_hex_decode(text, &key) || key.size != sizeof report->key.bytes)
        return false;
    memcpy(report->key.bytes, key.data, key.size);
    return true;
}

// Leaves the bytes alone if they are not the report's.
static bool decode(const reference *report, cm_file *file) {
    if (!report->has_key)
        return cm_hash_equal(cm_hash_str(file->bytes), report->name);
    cm_buf plain = {0};
    if (!cm_decrypt(file->bytes, &report->key, &plain)) {
        cm_buf_deinit(&plain);
        return false;
    }
    cm_file_deinit(file);
    *file = (cm_file){.bytes = cm_buf_str(&plain)};
    return true;
}

static bool read_report(cm_store *store, const reference *report, cm_file *file, cm_error *err) {
    cm_store_key path = path_of(report);
    bool is_read = cm_backend_load(store->backend, path.text, file, err);
    if (is_read && decode(report, file))
        return true;
    if (is_read) {
        bool lasts = cm_damage_lasts(&store->damage, path.text, file->bytes, cm_clock_ms());
        cm_error_set(err, lasts ? CM_MALFORMED : CM_UNAVAILABLE, "%s is damaged", path.text);
        cm_file_deinit(file);
    }
    cm_error outage;
    if (err->code != CM_UNAVAILABLE &&
        !cm_marker_check(&store->marker, report->store_made_at, &outage))
        *err = outage;
    return false;
}

bool cm_store_get_report(cm_store *store, cm_str ref, cm_file *report, cm_error *err) {
    reference parsed;
    if (!parse_reference(ref, &parsed)) // It may hold a key, so the error does not show it.
        return cm_fail(err, CM_MALFORMED, "\"ref\" is not a reference to a stored report");
    cm_waiting_begin(); // A large file on a share is only read while it is decoded.
    bool ok = read_report(store, &parsed, report, err);
    // The store may have come back between the read and the look at its marker.
    if (!ok && err->code == CM_NOT_FOUND)
        ok = read_report(store, &parsed, report, err);
    cm_waiting_end();
    if (ok)
        return true;
    return cm_fail_in(err, "the report was sent by way of the store%s",
                      err->code == CM_NOT_FOUND ? ", and may have outlived --report-retention"
                                                : "");
}
