#include "store/removal.h"

#include "base/clock.h"
#include "store/retired.h"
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

// Moves those that must stay from `all` to `needed`.
static bool take_out_needed(const cm_removal *self, const cm_recent_uses *uses, cm_record *all,
                            cm_record *needed, cm_error *err) {
    cm_store_entry *images = all->items;
    size_t kept = 0;
    bool ok = true;
    for (size_t first = 0; ok && first < all->count; first += READS_AT_ONCE) {
        size_t count = CM_MIN(all->count - first, READS_AT_ONCE);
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
    all->count = kept;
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
        if (cm_string_set_add(&chosen, cm_str_of(cm_hash_to_hex(query.entry.blob).text)) <=
            removal->images.count)
            continue;
        CM_VEC_PUSH(&removal->images, query.entry);
        if (!cm_retired_read(removal->store->backend, query.entry.info.debug_id.hex,
                             &removal->retired, err))
            return false;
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
           take_out_needed(removal, &uses, &removal->images, &needed, err) &&
           cm_retired_read_all(removal->store->backend, &removal->retired, err);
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

static bool set_record(cm_backend *backend, const cm_store_entry *image, bool is_wanted,
                       cm_error *err) {
    cm_store_key key = cm_store_key_of("ids", image->info.debug_id.hex);
    record_change change = {image, .is_wanted = is_wanted};
    return backend->update(backend, key.text, change_record, &change, err) &&
           (!change.is_last || cm_backend_remove_if_there(backend, key.text, err)) &&
           cm_change_log_add(backend, &key, err);
}

// A removal that was cut short may have deleted its mapping already.
static bool put_back(cm_store *store, const cm_store_entry *image, cm_error *err) {
    CM_SCOPED(cm_mapping) mapping = {0};
    if (!cm_store_open_mapping(store, image->blob, &mapping, err) && err->code != CM_UNSUPPORTED)
        return err->code != CM_UNAVAILABLE;
    return set_record(store->backend, image, true, err);
}

typedef struct {
    cm_store *store;
    int64_t began_at;
    cm_string_set named; // By a record: two builds may share unwind rules, or even a debug id.
} sweep;

static void sweep_deinit(sweep *self) { cm_string_set_deinit(&self->named); }

static bool list_named(sweep *self, cm_error *err) {
    CM_SCOPED(cm_record) staying = {0};
    if (!list_images(self->store, &staying, err))
        return false;
    for (const cm_store_entry *each = staying.items; each < staying.items + staying.count; each++) {
        cm_string_set_add(&self->named, cm_str_of(each->info.debug_id.hex));
        cm_string_set_add(&self->named, cm_str_of(cm_hash_to_hex(each->blob).text));
        cm_string_set_add(&self->named, cm_str_of(cm_hash_to_hex(each->unwind.blob).text));
    }
    return true;
}

// A store that does not answer counts as one that has had an upload, with `err` set.
static bool has_new_upload(const sweep *self, const char *id, cm_error *err) {
    cm_store_key key = cm_store_key_of("uploaded", id);
    cm_backend_read read = {.key = key.text};
    cm_backend_load_all(self->store->backend, &read, 1);
    int64_t uploaded_at;
    err->code = CM_OK;
    return !take_upload_time(&read, &uploaded_at, err) || uploaded_at > self->began_at;
}

// An upload notes its time before it writes a blob. So one that has not done so after the deletion
// writes later, and for any other the blob is written back.
static bool remove_unnamed_blob(const sweep *self, const char *id, cm_hash blob, cm_error *err) {
    cm_backend *backend = self->store->backend;
    cm_hash_hex name = cm_hash_to_hex(blob);
    cm_store_key key = cm_store_key_of("blobs", name.text);
    CM_SCOPED(cm_file) copy = {0};
    if (!cm_hash_is_set(blob) || holds(&self->named, name.text))
        return true;
    if (!cm_backend_load(backend, key.text, &copy, err))
        return err->code == CM_NOT_FOUND;
    return cm_backend_remove_if_there(backend, key.text, err) &&
           (!has_new_upload(self, id, err) || backend->write(backend, key.text, copy.bytes, err));
}

// After a new upload, the image's files stay retired for the next removal to judge.
static bool remove_files(const sweep *self, const cm_store_entry *image, cm_error *err) {
    cm_backend *backend = self->store->backend;
    const char *id = image->info.debug_id.hex;
    if (!remove_unnamed_blob(self, id, image->blob, err) ||
        !remove_unnamed_blob(self, id, image->unwind.blob, err))
        return false;
    if (has_new_upload(self, id, err))
        return err->code == CM_OK;
    if (!holds(&self->named, id) &&
        !(cm_store_remove_sources(self->store, &image->info.debug_id, err) &&
          cm_backend_remove_if_there(backend, cm_store_key_of("uploaded", id).text, err)))
        return false;
    return cm_retired_forget(backend, id, err);
}

static bool put_back_needed(cm_removal *self, cm_error *err) {
    CM_SCOPED(cm_recent_uses) uses = {0};
    CM_SCOPED(cm_record) needed = {0};
    bool ok = cm_recent_uses_read(&uses, self->store->backend, self->used_since, err) &&
              take_out_needed(self, &uses, &self->images, &needed, err) &&
              take_out_needed(self, &uses, &self->retired, &needed, err);
    for (size_t i = 0; ok && i < needed.count; i++) {
        ok = put_back(self->store, &needed.items[i], err);
        CM_VEC_PUSH(&self->retired, needed.items[i]); // A better one may have taken its place.
    }
    return ok;
}

bool cm_removal_run(cm_removal *removal, cm_error *err) {
    cm_backend *backend = removal->store->backend;
    const cm_record *images = &removal->images, *retired = &removal->retired;
    if (!images->count && !retired->count)
        return true;
    CM_SCOPED(sweep) files = {removal->store, .began_at = cm_clock_wall_us() / 1000000};
    for (size_t i = 0; i < images->count; i++)
        if (!cm_retired_add(backend, &images->items[i], err) ||
            !set_record(backend, &images->items[i], false, err))
            return false;
    cm_clock_sleep_ms(SETTLE_MS);
    bool ok = put_back_needed(removal, err) && list_named(&files, err);
    for (size_t i = 0; ok && i < retired->count; i++)
        ok = remove_files(&files, &retired->items[i], err);
    for (size_t i = 0; ok && i < images->count; i++)
        ok = remove_files(&files, &images->items[i], err);
    return ok;
}

bool cm_removal_forget_old_uses(const cm_removal *removal, cm_error *err) {
    return cm_uses_remove_old(removal->store->backend, removal->used_since, err);
}
