#include "resolve/mappings.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/waiting.h"

enum { BUCKETS = 4096, RETRY_AFTER_MS = 2000, BUSY_FOR_MS = 2000 };

typedef struct entry {
    struct entry *next_in_bucket, *older, *newer;
    cm_hash blob;
    pthread_mutex_t opening;
    cm_mapping mapping;
    _Atomic bool is_open;
    cm_error fault;
    int64_t retry_at, released_at;
    size_t users, counted_bytes;
} entry;

struct cm_mappings {
    cm_store *store;
    cm_blob_cache *cache;
    size_t bytes;
    cm_mapping_limit limit;
    void *context;
    cm_counter *opens;
    pthread_mutex_t lock;
    entry idle; // The ring of those with no users. Its `newer` is the oldest.
    entry *buckets[BUCKETS];
};

cm_mappings *cm_mappings_create(cm_store *store, cm_blob_cache *cache, cm_mapping_limit limit,
                                void *context) {
    cm_mappings *mappings = cm_alloc(1, sizeof *mappings);
    mappings->store = store;
    mappings->cache = cache;
    mappings->limit = limit;
    mappings->context = context;
    mappings->opens = cm_metrics_counter("Mapping files opened.", "crashmill_mapping_opens_total");
    mappings->idle.older = mappings->idle.newer = &mappings->idle;
    pthread_mutex_init(&mappings->lock, NULL);
    return mappings;
}

static entry **place_of(cm_mappings *mappings, cm_hash blob) {
    entry **place = &mappings->buckets[blob.low % BUCKETS];
    while (*place && !cm_hash_equal((*place)->blob, blob))
        place = &(*place)->next_in_bucket;
    return place;
}

static void leave_ring(entry *each) {
    each->older->newer = each->newer;
    each->newer->older = each->older;
}

static void close_idle(cm_mappings *mappings, size_t down_to, int64_t idle_since) {
    for (entry *oldest = mappings->idle.newer, *next;
         mappings->bytes > down_to && oldest != &mappings->idle &&
         oldest->released_at <= idle_since;
         oldest = next) {
        next = oldest->newer;
        leave_ring(oldest);
        *place_of(mappings, oldest->blob) = oldest->next_in_bucket;
        mappings->bytes -= oldest->counted_bytes;
        cm_mapping_deinit(&oldest->mapping);
        pthread_mutex_destroy(&oldest->opening);
        free(oldest);
    }
}

void cm_mappings_destroy(cm_mappings *mappings) {
    if (!mappings)
        return;
    close_idle(mappings, 0, INT64_MAX);
    pthread_mutex_destroy(&mappings->lock);
    free(mappings);
}

bool cm_mappings_has_open(cm_mappings *mappings, cm_hash blob) {
    pthread_mutex_lock(&mappings->lock);
    const entry *found = *place_of(mappings, blob);
    bool is_open = found && found->is_open;
    pthread_mutex_unlock(&mappings->lock);
    return is_open;
}

static entry *use(cm_mappings *mappings, cm_hash blob) {
    pthread_mutex_lock(&mappings->lock);
    entry **place = place_of(mappings, blob);
    if (!*place) {
        *place = cm_alloc(1, sizeof(entry));
        (*place)->blob = blob;
        pthread_mutex_init(&(*place)->opening, NULL);
    } else if ((*place)->users == 0) {
        leave_ring(*place);
    }
    entry *found = *place;
    found->users++;
    pthread_mutex_unlock(&mappings->lock);
    return found;
}

static void try_to_open(cm_mappings *mappings, entry *found) {
    cm_code before = found->fault.code;
    found->is_open = cm_store_open_blob(mappings->store, mappings->cache, found->blob,
                                        &found->mapping, &found->fault);
    *mappings->opens += found->is_open;
    found->retry_at = cm_clock_ms() + RETRY_AFTER_MS;
    if (!found->is_open && found->fault.code != before)
        cm_log(CM_LOG_WARNING, "a mapping cannot be opened: %s", found->fault.text);
}

const cm_mapping *cm_mappings_acquire_file(cm_mappings *mappings, cm_hash blob, cm_error *err) {
    entry *found = use(mappings, blob);
    cm_waiting_begin(); // Another thread may be loading it from the store.
    pthread_mutex_lock(&found->opening);
    cm_waiting_end();
    if (!found->is_open && cm_clock_ms() >= found->retry_at)
        try_to_open(mappings, found);
    bool is_open = found->is_open;
    if (!is_open)
        *err = found->fault;
    pthread_mutex_unlock(&found->opening);
    if (is_open)
        return &found->mapping;
    cm_mappings_release(mappings, blob);
    return NULL;
}

cm_symmap *cm_mappings_acquire(cm_mappings *mappings, cm_hash blob, cm_error *err) {
    const cm_mapping *file = cm_mappings_acquire_file(mappings, blob, err);
    if (!file || file->map)
        return file ? file->map : NULL;
    cm_mappings_release(mappings, blob);
    cm_error_set(err, CM_MALFORMED, "a record names unwind rules as its mapping");
    return NULL;
}

static void keep_to_limit(cm_mappings *mappings, int64_t now) {
    size_t most = mappings->limit(false, now, mappings->context);
    close_idle(mappings, most, now - BUSY_FOR_MS);
    for (size_t before = 0; mappings->bytes > most && most > before;) {
        before = most;
        most = mappings->limit(true, now, mappings->context);
    }
    close_idle(mappings, most, INT64_MAX);
}

void cm_mappings_release(cm_mappings *mappings, cm_hash blob) {
    pthread_mutex_lock(&mappings->lock);
    entry *found = *place_of(mappings, blob);
    if (!found)
        abort(); // It was never acquired.
    size_t bytes = sizeof *found;
    if (found->is_open)
        bytes += found->mapping.file.bytes.size +
                 (found->mapping.map ? cm_symmap_memory(found->mapping.map)
                                     : cm_unwind_table_memory(found->mapping.unwind));
    mappings->bytes += bytes - found->counted_bytes;
    found->counted_bytes = bytes;
    if (--found->users == 0) {
        found->newer = &mappings->idle;
        found->older = mappings->idle.older;
        found->older->newer = mappings->idle.older = found;
    }
    keep_to_limit(mappings, found->released_at = cm_clock_ms());
    pthread_mutex_unlock(&mappings->lock);
}
