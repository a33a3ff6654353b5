// Which debug files the store has seen, so that a build pipeline converts nothing twice.
#include "store/sources.h"
#include "store/state.h"
#include "store/store.h"

// An empty record would be a damaged one.
#define NO_IMAGES "no images\n"

static bool still_holds(cm_store *store, const cm_store_entry *entry) {
    if (entry->is_alias)
        return cm_store_has_sources(store, &entry->info.debug_id);
    cm_store_query query = {.id = cm_str_of(entry->info.debug_id.hex),
                            .code_id = cm_str_of(entry->info.code_id.hex)};
    cm_store_find(store, &query, 1);
    CM_SCOPED(cm_mapping) mapping = {0};
    CM_SCOPED(cm_mapping) rules = {0};
    if (query.error.code != CM_OK || cm_store_entry_outranks(entry, &query.entry) ||
        cm_unwind_entry_outranks(&entry->unwind, &query.entry.unwind))
        return false;
    if (entry->unwind.size &&
        !cm_store_open_blob(store, NULL, query.entry.unwind.blob, &rules, &query.error))
        return false;
    return cm_store_open_mapping(store, query.entry.blob, &mapping, &query.error);
}

bool cm_store_recall_input(cm_store *store, cm_hash input, uint64_t converter, cm_record *images) {
    cm_store_key key = cm_store_key_of("inputs", cm_hash_to_hex(input).text);
    cm_backend_read read = {.key = key.text};
    cm_backend_load_all(store->backend, &read, 1);
    bool has_none = cm_str_is(read.file.bytes, NO_IMAGES);
    bool is_known = cm_record_take_read(&read, images) || has_none;
    for (size_t i = 0; is_known && i < images->count; i++)
        is_known =
            (images->items[i].is_alias || images->items[i].info.converter >= converter) &&
            still_holds(store, &images->items[i]) &&
            cm_uses_note_upload(store->backend, &images->items[i].info.debug_id, &read.error);
    return is_known;
}

bool cm_store_remember_input(cm_store *store, cm_hash input, const cm_record *images,
                             cm_error *err) {
    CM_SCOPED(cm_buf) text = {0};
    cm_record_write(images, &text);
    cm_buf_add(&text, images->count ? "" : NO_IMAGES);
    cm_store_key key = cm_store_key_of("inputs", cm_hash_to_hex(input).text);
    return cm_store_prepare(store, err) &&
           store->backend->write(store->backend, key.text, cm_buf_str(&text), err);
}
