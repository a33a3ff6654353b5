#include "store/retired.h"

#include "store/key.h"

#define FOLDER "retired"

static bool put_first(cm_str present, cm_buf *next, void *entry, cm_error *err) {
    (void)err;
    cm_record_write(&(cm_record){.items = entry, .count = 1}, next);
    cm_buf_add_str(next, present);
    return true;
}

bool cm_retired_add(cm_backend *backend, const cm_store_entry *entry, cm_error *err) {
    return backend->update(backend, cm_store_key_of(FOLDER, entry->info.debug_id.hex).text,
                           put_first, (void *)entry, err);
}

typedef struct {
    cm_backend *backend;
    cm_record *entries;
} reading;

static bool read_key(const char *key, void *context, cm_error *err) {
    const reading *into = context;
    CM_SCOPED(cm_file) file = {0};
    if (!cm_backend_load(into->backend, key, &file, err))
        return err->code == CM_NOT_FOUND;
    return cm_record_parse(file.bytes, into->entries, err) || cm_fail_in(err, "%s", key);
}

bool cm_retired_read(cm_backend *backend, const char *debug_id, cm_record *entries, cm_error *err) {
    return read_key(cm_store_key_of(FOLDER, debug_id).text, &(reading){backend, entries}, err);
}

bool cm_retired_read_all(cm_backend *backend, cm_record *entries, cm_error *err) {
    return backend->list(backend, FOLDER, read_key, &(reading){backend, entries}, err);
}

bool cm_retired_forget(cm_backend *backend, const char *debug_id, cm_error *err) {
    return cm_backend_remove_if_there(backend, cm_store_key_of(FOLDER, debug_id).text, err);
}
