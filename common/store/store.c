#include <stdio.h>

#include "store/layout.h"

cm_store *cm_store_create(const char *location, cm_error *err) {
    cm_backend *backend = cm_folder_backend_create(location, err);
    if (!backend)
        return NULL;
    cm_store *store = cm_alloc(1, sizeof *store);
    store->backend = backend;
    return store;
}

void cm_store_destroy(cm_store *store) {
    if (store)
        store->backend->destroy(store->backend);
    free(store);
}

cm_store_key cm_store_key_of(const char *folder, const char *hex) {
    cm_store_key key;
    snprintf(key.text, sizeof key.text, "%s/%.2s/%.200s", folder, hex, hex);
    return key;
}

bool cm_store_parse_read(cm_backend_read *read, cm_record *record) {
    CM_SCOPED(cm_file) file = read->file;
    if (read->error.code != CM_OK)
        return false;
    if (cm_record_parse(file.bytes, record, &read->error))
        return true;
    read->error.code = CM_MALFORMED;
    return cm_fail_in(&read->error, "the record %s is damaged", read->key);
}

bool cm_store_open_mapping(cm_store *store, cm_hash blob, cm_mapping *mapping, cm_error *err) {
    cm_store_key key = cm_store_key_of("blobs", cm_hash_to_hex(blob).text);
    if (!cm_backend_load(store->backend, key.text, &mapping->file, err)) {
        err->code = err->code == CM_NOT_FOUND ? CM_MALFORMED : err->code;
        return false;
    }
    mapping->map = cm_symmap_create(mapping->file.bytes, err);
    if (mapping->map && cm_hash_equal(cm_symmap_hash(mapping->map), blob))
        return true;
    if (mapping->map)
        cm_error_set(err, CM_MALFORMED, "it holds another mapping than its name says");
    cm_mapping_deinit(mapping);
    return cm_fail_in(err, "%s", key.text);
}

void cm_mapping_deinit(cm_mapping *mapping) {
    cm_symmap_destroy(mapping->map);
    cm_file_deinit(&mapping->file);
    mapping->map = NULL;
}

typedef struct {
    cm_store *store;
    cm_store_visit visit;
    void *context;
} listing;

static bool list_record(const char *key, void *context, cm_error *err) {
    (void)err;
    const listing *list = context;
    cm_backend_read read = {.key = key};
    list->store->backend->read(list->store->backend, &read, 1);
    CM_SCOPED(cm_record) record = {0};
    if (!cm_store_parse_read(&read, &record))
        list->visit(NULL, &read.error, list->context);
    for (size_t i = 0; i < record.count; i++)
        if (!record.items[i].is_alias)
            list->visit(&record.items[i], NULL, list->context);
    return true;
}

bool cm_store_list(cm_store *store, cm_store_visit visit, void *context, cm_error *err) {
    return store->backend->list(store->backend, "ids", list_record,
                                &(listing){store, visit, context}, err);
}

bool cm_store_put_report(cm_store *store, cm_str bytes, cm_store_key *ref, cm_error *err) {
    *ref = cm_store_key_of("reports", cm_hash_to_hex(cm_hash_str(bytes)).text);
    return store->backend->write(store->backend, ref->text, bytes, err);
}

bool cm_store_get_report(cm_store *store, cm_str ref, cm_file *report, cm_error *err) {
    // Only the hash is taken from the message, so it cannot name any other file.
    cm_hash hash;
    if (!cm_hash_from_hex(cm_str_base_name(ref), &hash))
        return cm_fail(err, CM_MALFORMED, "'%.*s' is not a reference to a stored report",
                       CM_STR_ARG(ref));
    cm_store_key key = cm_store_key_of("reports", cm_hash_to_hex(hash).text);
    if (!cm_backend_load(store->backend, key.text, report, err))
        return cm_fail_in(err, "the report was sent by way of the store");
    return cm_hash_equal(cm_hash_str(report->bytes), hash) ||
           cm_fail(err, CM_MALFORMED, "the stored report %s is damaged", key.text);
}
