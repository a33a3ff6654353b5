#include "store/removal.h"

#include "base/clock.h"
#include "store/sources.h"
#include "store/state.h"

enum { SETTLE_MS = 5000, READS_AT_ONCE = 256 };

static bool holds(const cm_string_set *set, const char *text) {
    return cm_string_set_find(set, cm_str_of(text), &(uint32_t){0});
}

typedef struct {
    cm_record images;
    cm_error fault;
} listing;

static void take_entry(const cm_store_entry *entry, const cm_error *fault, void *context) {
    listing *all = context;
    if (fault && fault->code != CM_NOT_FOUND)
        all->fault = *fault;
    else if (entry)
        CM_VEC_PUSH(&all->images, *entry);
}

// A record that cannot be read may name any file, so nothing is removed past one.
static bool list_images(cm_store *store, cm_record *images, cm_error *err) {
    listing all = {0};
    bool ok = cm_store_list(store, take_entry, &all, err);
    *images = all.images;
    if (ok)
        *err = all.fault;
    return ok && !all.fault.code;
}

// An image of an earlier release has no time.
static bool take_upload_time(cm_backend_read *read, int64_t *time, cm_error *err) {
    CM_SCOPED(cm_file) file = read->file;
    uint64_t seconds = 0;
    if (!read->error.code && !cm_str_to_decimal(cm_str_trim(file.bytes), &seconds))
        seconds = UINT32_MAX;
    *time = (int64_t)CM_MIN(seconds, UINT32_MAX);
    if (!read->error.code || read->error.code == CM_NOT_FOUND)
        return true;
    *err = read->error;
    return false;
}

// Moves the images that must stay to `needed`.
static bool take_out_needed(cm_removal *self, const cm_recent_uses *uses, cm_record *needed,
                            cm_error *err) {
    cm_store_entry *images = self->images.items;
    size_t kept = 0;
    bool ok = true;
    for (size_t first = 0; ok && first < self->images.count; first += READS_AT_ONCE) {
        size_t count = CM_MIN(self->images.count - first, READS_AT_ONCE);
        cm_store_key *keys = cm_alloc(count, sizeof *keys);
        cm_backend_read *reads = cm_alloc(count, sizeof *reads);
        for (size_t i = 0; i < count; i++) {
            keys[i] = cm_store_key_of("uploaded", images[first + i].info.debug_id.hex);
            reads[i].key = keys[i].text;
        }
        cm_backend_load_all(self->store->backend, reads, count);
        for (size_t i = 0; i < count; i++) {
            int64_t uploaded_at;
            ok &= take_upload_time(&reads[i], &uploaded_at, err);
            if (uploaded_at > self->uploaded_since ||
                holds(&uses->ids, images[first + i].info.debug_id.hex))
                CM_VEC_PUSH(needed, images[first + i]);
            else
                images[kept++] = images[first + i];
        }
        free(keys);
        free(reads);
    }
    self->images.count = kept;
    return ok;
}

bool cm_removal_choose(cm_removal *removal, const cm_texts *ids, cm_error *err) {
    CM_SCOPED(cm_recent_uses) uses = {0};
    CM_SCOPED(cm_string_set) chosen = {0};
    if (!cm_recent_uses_read(&uses, removal->store->backend, removal->used_since, err))
        return false;
    for (size_t i = 0; i < ids->count; i++) {
        cm_store_query query = {.id = cm_str_of(ids->items[i])};
        cm_store_find(removal->store, &query, 1);
        *err = query.error;
        if (err->code)
            return false;
        if (holds(&uses.ids, query.entry.info.debug_id.hex))
            return cm_fail(err, CM_DENIED, "recent crashes have used %s; --force removes it anyway",
                           ids->items[i]);
        if (cm_string_set_add(&chosen, cm_str_of(cm_hash_to_hex(query.entry.blob).text)) >
            removal->images.count)
            CM_VEC_PUSH(&removal->images, query.entry);
    }
    return true;
}

bool cm_removal_choose_unused(cm_removal *removal, cm_error *err) {
    CM_SCOPED(cm_recent_uses) uses = {0};
    CM_SCOPED(cm_record) needed = {0};
    if (!cm_store_check_before_removal(removal->store, cm_clock_wall_us() / 1000000, err) ||
        !cm_recent_uses_read(&uses, removal->store->backend, removal->used_since, err))
        return false;
    if (!uses.ids.all.count)
        return cm_fail(err, CM_DENIED,
                       "no worker has written down which images crashes used in that time; workers "
                       "need the right to write to the store");
    if (uses.known_since > removal->used_since)
        return cm_fail(err, CM_DENIED,
                       "workers have written down which images crashes use only since %s, so a "
                       "longer time cannot be judged",
                       cm_clock_timestamp(uses.known_since).text);
    return list_images(removal->store, &removal->images, err) &&
           take_out_needed(removal, &uses, &needed, err);
}

typedef struct {
    const cm_store_entry *image;
    bool is_wanted, is_last;
} record_change;

static bool change_record(cm_str present, cm_buf *next, void *context, cm_error *err) {
    record_change *change = context;
    CM_SCOPED(cm_record) record = {0};
    if (present.size && !cm_record_parse(present, &record, err))
        return false;
    size_t index = 0;
    while (index < record.count &&
           (record.items[index].is_alias ||
            strcmp(record.items[index].info.code_id.hex, change->image->info.code_id.hex) != 0))
        index++;
    if (change->is_wanted == (index < record.count))
        return true;
    if (change->is_wanted)
        CM_VEC_PUSH(&record, *change->image);
    else
        record.items[index] = record.items[--record.count];
    change->is_last = !record.count;
    cm_record_write(&record, next);
    return true;
}

static bool set_records(cm_backend *backend, const cm_record *images, bool are_wanted,
                        cm_error *err) {
    for (size_t i = 0; i < images->count; i++) {
        cm_store_key key = cm_store_key_of("ids", images->items[i].info.debug_id.hex);
        record_change change = {&images->items[i], .is_wanted = are_wanted};
        if (!backend->update(backend, key.text, change_record, &change, err) ||
            (change.is_last && !cm_backend_remove_if_there(backend, key.text, err)) ||
            !cm_change_log_add(backend, &key, err))
            return false;
    }
    return true;
}

static bool take_key(const char *key, void *keys, cm_error *err) {
    (void)err;
    cm_string_set_add(keys, cm_str_of(key));
    return true;
}

static bool remove_sources(cm_store *store, const cm_store_entry *image,
                           const cm_string_set *listed, cm_error *err) {
    CM_SCOPED(cm_mapping) mapping = {0};
    if (!listed->all.count || !cm_store_open_mapping(store, image->blob, &mapping, err))
        return !listed->all.count || err->code != CM_UNAVAILABLE;
    cm_str path;
    for (uint32_t number = 1; cm_symmap_get_file(mapping.map, number, &path); number++)
        if (!cm_store_remove_source(store, &image->info.debug_id, path, listed, err))
            return false;
    return true;
}

// Two builds may have the same unwind rules, or even the same debug id.
static bool remove_files(cm_removal *self, cm_error *err) {
    cm_backend *backend = self->store->backend;
    CM_SCOPED(cm_string_set) sources = {0}, named = {0};
    CM_SCOPED(cm_record) staying = {0};
    if (!backend->list(backend, "sources", take_key, &sources, err) ||
        !list_images(self->store, &staying, err))
        return false;
    for (size_t i = 0; i < staying.count; i++) {
        cm_string_set_add(&named, cm_str_of(staying.items[i].info.debug_id.hex));
        cm_string_set_add(&named, cm_str_of(cm_hash_to_hex(staying.items[i].blob).text));
        cm_string_set_add(&named, cm_str_of(cm_hash_to_hex(staying.items[i].unwind.blob).text));
    }
    for (size_t i = 0; i < self->images.count; i++) {
        const cm_store_entry *image = &self->images.items[i];
        const char *id = image->info.debug_id.hex;
        if (!holds(&named, id) &&
            !(remove_sources(self->store, image, &sources, err) &&
              cm_backend_remove_if_there(backend, cm_store_key_of("uploaded", id).text, err)))
            return false;
        const cm_hash blobs[] = {image->blob, image->unwind.blob};
        for (size_t kind = 0; kind < CM_COUNT(blobs); kind++) {
            cm_hash_hex name = cm_hash_to_hex(blobs[kind]);
            if (cm_hash_is_set(blobs[kind]) && !holds(&named, name.text) &&
                !cm_backend_remove_if_there(backend, cm_store_key_of("blobs", name.text).text, err))
                return false;
        }
    }
    return true;
}

bool cm_removal_run(cm_removal *removal, cm_error *err) {
    cm_backend *backend = removal->store->backend;
    if (!removal->images.count)
        return true;
    if (!set_records(backend, &removal->images, false, err))
        return false;
    cm_clock_sleep_ms(SETTLE_MS);
    CM_SCOPED(cm_recent_uses) uses = {0};
    CM_SCOPED(cm_record) needed = {0};
    return cm_recent_uses_read(&uses, backend, removal->used_since, err) &&
           take_out_needed(removal, &uses, &needed, err) &&
           set_records(backend, &needed, true, err) && remove_files(removal, err);
}

bool cm_removal_forget_old_uses(const cm_removal *removal, cm_error *err) {
    return cm_uses_remove_old(removal->store->backend, removal->used_since, err);
}
