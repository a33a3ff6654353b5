#include <stdio.h>

#include "base/clock.h"
#include "store/state.h"
#include "store/store.h"

cm_store *cm_store_create(const char *location, cm_error *err) {
    const cm_remote_limits limits = {
        .stall_seconds = 5, .most_bytes = (size_t)2 << 30, .pauses_after_outage = true};
    cm_backend *backend = cm_backend_create(location, &limits, err);
    if (!backend)
        return NULL;
    cm_store *store = cm_alloc(1, sizeof *store);
    store->backend = backend;
    cm_marker_init(&store->marker, backend);
    cm_damage_init(&store->damage);
    pthread_mutex_init(&store->changes.reading, NULL);
    pthread_mutex_init(&store->uses.lock, NULL);
    return store;
}

void cm_store_destroy(cm_store *store) {
    if (!store)
        return;
    cm_string_set_deinit(&store->uses.ids);
    cm_damage_deinit(&store->damage);
    cm_marker_deinit(&store->marker);
    store->backend->destroy(store->backend);
    free(store->copies.folder);
    free(store);
}

void cm_store_must_exist(cm_store *store) { store->marker.must_exist = true; }

bool cm_store_prepare(cm_store *store, cm_error *err) {
    return cm_marker_prepare(&store->marker, err);
}

bool cm_store_follow_changes(cm_store *store) {
    return cm_change_log_follow(&store->changes, store->backend);
}

bool cm_store_answer_holds(const cm_store *store, const cm_basis *basis) {
    return cm_change_log_leaves_alone(&store->changes, basis);
}

const char *cm_store_remote_name(const cm_store *store) {
    return store->backend->is_remote ? store->backend->name : NULL;
}

void cm_store_note_use(cm_store *store, const cm_debug_id *image) {
    cm_uses_note(&store->uses, image);
}

bool cm_store_save_uses(cm_store *store, cm_error *err) {
    return cm_uses_save(&store->uses, &store->marker, err);
}

// A clock that runs ahead would take everything for old.
bool cm_store_check_before_removal(cm_store *store, int64_t now, cm_error *err) {
    enum { MOST_SECONDS_AHEAD = 60 * 60 };
    int64_t store_now;
    if (!cm_marker_check(&store->marker, CM_ANY_STORE, err) ||
        !store->backend->read_clock(store->backend, &store_now, err))
        return false;
    return now <= store_now + MOST_SECONDS_AHEAD ||
           cm_fail(err, CM_UNAVAILABLE, "our clock says %s, and the store's says %s",
                   cm_clock_timestamp(now).text, cm_clock_timestamp(store_now).text);
}

void cm_store_keep_copies(cm_store *store, const char *folder, uint64_t most_bytes) {
    store->copies.folder = cm_strdup(folder);
    store->copies.most_bytes = most_bytes;
}

static bool open_bytes(cm_mapping *mapping, cm_hash blob, cm_error *err) {
    cm_str bytes = mapping->file.bytes;
    bool is_sound = cm_unwind_probe(bytes)
                        ? (mapping->unwind = cm_unwind_table_create(bytes, err)) != NULL
                        : (mapping->map = cm_symmap_create(bytes, err)) != NULL;
    if (is_sound && cm_hash_equal(mapping->map ? cm_symmap_hash(mapping->map)
                                               : cm_unwind_table_hash(mapping->unwind),
                                  blob))
        return true;
    if (is_sound)
        cm_error_set(err, CM_MALFORMED, "it holds another mapping than its name says");
    cm_mapping_deinit(mapping);
    return false;
}

static bool open_original(cm_store *store, cm_hash blob, cm_mapping *mapping, cm_error *err) {
    cm_store_key key = cm_store_key_of("blobs", cm_hash_to_hex(blob).text);
    if (!cm_backend_load(store->backend, key.text, &mapping->file, err)) {
        cm_error outage;
        if (err->code == CM_NOT_FOUND && !cm_marker_check(&store->marker, CM_ANY_STORE, &outage))
            *err = outage;
        else if (err->code == CM_NOT_FOUND)
            err->code = CM_MALFORMED;
        return false;
    }
    return open_bytes(mapping, blob, err) || cm_fail_in(err, "%s", key.text);
}

static bool open_blob(cm_store *store, cm_blob_cache *cache, cm_hash blob, cm_mapping *mapping,
                      cm_error *err) {
    if (cm_local_copies_load(&store->copies, blob, &mapping->file) &&
        open_bytes(mapping, blob, err))
        return true;
    cache = store->backend->is_remote ? cache : NULL;
    if (!cache || !cache->load(cache, blob, &mapping->file) || !open_bytes(mapping, blob, err)) {
        if (!open_original(store, blob, mapping, err))
            return false;
        if (cache)
            cache->keep(cache, blob, mapping->file.bytes);
    }
    cm_local_copies_keep(&store->copies, blob, mapping->file.bytes);
    return true;
}

// Each step waits for a disk or a server, even the check of a file that is mapped from a share.
bool cm_store_open_blob(cm_store *store, cm_blob_cache *cache, cm_hash blob, cm_mapping *mapping,
                        cm_error *err) {
    cm_waiting_begin();
    bool ok = open_blob(store, cache, blob, mapping, err);
    cm_waiting_end();
    return ok;
}

bool cm_store_open_mapping(cm_store *store, cm_hash blob, cm_mapping *mapping, cm_error *err) {
    return cm_store_open_blob(store, NULL, blob, mapping, err) &&
           (mapping->map ||
            cm_fail(err, CM_MALFORMED, "a record names unwind rules as its mapping"));
}

void cm_mapping_deinit(cm_mapping *mapping) {
    cm_unwind_table_destroy(mapping->unwind);
    mapping->unwind = NULL;
    cm_symmap_destroy(mapping->map);
    cm_file_deinit(&mapping->file);
    mapping->map = NULL;
}

enum { RECORDS_AT_ONCE = 64 };

typedef struct {
    cm_store *store;
    cm_store_visit visit;
    void *context;
    size_t count;
    cm_store_key keys[RECORDS_AT_ONCE];
} listing;

static void visit_records(listing *list) {
    cm_backend_read reads[RECORDS_AT_ONCE] = {0};
    for (size_t i = 0; i < list->count; i++)
        reads[i].key = list->keys[i].text;
    cm_backend_load_all(list->store->backend, reads, list->count);
    for (cm_backend_read *read = reads; read < reads + list->count; read++) {
        CM_SCOPED(cm_record) record = {0};
        if (!cm_record_take_read(read, &record))
            list->visit(NULL, &read->error, list->context);
        for (size_t i = 0; i < record.count; i++)
            if (!record.items[i].is_alias)
                list->visit(&record.items[i], NULL, list->context);
    }
    list->count = 0;
}

static bool take_key(const char *key, void *context, cm_error *err) {
    (void)err;
    listing *list = context;
    cm_id id;
    if (!cm_id_parse(cm_str_base_name(cm_str_of(key)), &id))
        return true;
    snprintf(list->keys[list->count++].text, sizeof list->keys->text, "%s", key);
    if (list->count == RECORDS_AT_ONCE)
        visit_records(list);
    return true;
}

bool cm_store_list(cm_store *store, cm_store_visit visit, void *context, cm_error *err) {
    listing list = {.store = store, .visit = visit, .context = context};
    bool ok = store->backend->list(store->backend, "ids", take_key, &list, err);
    visit_records(&list);
    return ok;
}
