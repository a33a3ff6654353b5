#include "resolve/mappings.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/job_threads.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/waiting.h"
#include "resolve/spill_files.h"

enum { BUCKETS = 4096, RETRY_AFTER_MS = 2000, READER_BYTES = 2048, DOWNLOADS_AT_ONCE = 32 };
// A download stays open until it is used, as one that is over the limits would be made for ever.
enum { AWAITS_USE_MS = 2000 };

typedef struct {
    size_t index, pages; // Memory. Spilling frees only that of the pages.
    uint64_t disk;
} usage;

typedef struct entry {
    struct entry *next_in_bucket, *older, *newer;
    cm_hash blob;
    pthread_mutex_t changing; // While it is opened or spilled.
    cm_mapping mapping;
    _Atomic bool is_open;
    cm_error fault;
    _Atomic int64_t retry_at;
    int64_t requested_at; // 0 unless it is being downloaded in the background.
    int64_t awaits_use_until;
    size_t users;
    usage counted;
} entry;

struct cm_mappings {
    cm_store *store;
    cm_blob_cache *cache;
    cm_mapping_limits limits;
    usage used;
    size_t spill_files;
    cm_counter *opens;
    cm_gauge *spilled_bytes;
    cm_job_threads *downloaders;
    _Atomic uint64_t downloads;
    pthread_mutex_t lock;
    pthread_cond_t has_downloaded;
    // The rings of those with no users. A ring's `newer` is its oldest. The cold have no pages in
    // memory.
    entry warm, cold;
    entry *buckets[BUCKETS];
};

static void download(void *job, void *context);

cm_mappings *cm_mappings_create(cm_store *store, cm_blob_cache *cache, cm_mapping_limits limits) {
    cm_mappings *mappings = cm_alloc(1, sizeof *mappings);
    mappings->store = store;
    mappings->cache = cache;
    mappings->limits = limits;
    mappings->opens = cm_metrics_counter("Mapping files opened.", "crashmill_mapping_opens_total");
    mappings->spilled_bytes =
        cm_metrics_gauge("The disk that open mappings take.", "crashmill_mapping_disk_bytes");
    mappings->warm.older = mappings->warm.newer = &mappings->warm;
    mappings->cold.older = mappings->cold.newer = &mappings->cold;
    mappings->downloaders = cm_job_threads_create(DOWNLOADS_AT_ONCE, download, mappings);
    pthread_mutex_init(&mappings->lock, NULL);
    pthread_cond_init(&mappings->has_downloaded, NULL);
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

static cm_pages *pages_of(const entry *each) {
    const cm_mapping *file = &each->mapping;
    if (!each->is_open)
        return NULL;
    return file->map ? cm_symmap_pages(file->map) : cm_unwind_table_pages(file->unwind);
}

static void recount(cm_mappings *mappings, entry *each, usage now) {
    mappings->used.index += now.index - each->counted.index;
    mappings->used.pages += now.pages - each->counted.pages;
    mappings->used.disk += now.disk - each->counted.disk;
    mappings->spill_files += (size_t)(now.disk > 0) - (each->counted.disk > 0);
    if (now.disk != each->counted.disk)
        *mappings->spilled_bytes += now.disk - each->counted.disk;
    each->counted = now;
}

// It must be in no ring.
static void close_entry(cm_mappings *mappings, entry *each) {
    *place_of(mappings, each->blob) = each->next_in_bucket;
    recount(mappings, each, (usage){0});
    cm_mapping_deinit(&each->mapping);
    pthread_mutex_destroy(&each->changing);
    free(each);
}

static bool close_oldest(cm_mappings *mappings, const entry *ring) {
    entry *oldest = ring->newer;
    if (cm_clock_ms() < oldest->awaits_use_until)
        return false;
    leave_ring(oldest);
    close_entry(mappings, oldest);
    return true;
}

void cm_mappings_destroy(cm_mappings *mappings) {
    if (!mappings)
        return;
    cm_job_threads_destroy(mappings->downloaders);
    for (size_t i = 0; i < BUCKETS; i++)
        while (mappings->buckets[i])
            close_entry(mappings, mappings->buckets[i]);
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
    entry **place = place_of(mappings, blob);
    if (!*place) {
        *place = cm_alloc(1, sizeof(entry));
        (*place)->blob = blob;
        pthread_mutex_init(&(*place)->changing, NULL);
    } else if ((*place)->users == 0) {
        leave_ring(*place);
    }
    entry *found = *place;
    found->users++;
    found->awaits_use_until = 0;
    return found;
}

static bool may_open(const entry *each) {
    return !each->is_open && cm_clock_ms() >= each->retry_at;
}

static bool open_entry(cm_mappings *mappings, entry *each, cm_error *err) {
    cm_waiting_begin(); // Another thread may be loading it from the store.
    pthread_mutex_lock(&each->changing);
    cm_waiting_end();
    if (may_open(each)) {
        cm_code before = each->fault.code;
        each->is_open = cm_store_open_blob(mappings->store, mappings->cache, each->blob,
                                           &each->mapping, &each->fault);
        *mappings->opens += each->is_open;
        each->retry_at = cm_clock_ms() + RETRY_AFTER_MS;
        if (!each->is_open && each->fault.code != before)
            cm_log(CM_LOG_WARNING, "a mapping cannot be opened: %s", each->fault.text);
    }
    bool is_open = each->is_open;
    if (!is_open)
        *err = each->fault;
    pthread_mutex_unlock(&each->changing);
    return is_open;
}

const cm_mapping *cm_mappings_acquire_file(cm_mappings *mappings, cm_hash blob, cm_error *err) {
    pthread_mutex_lock(&mappings->lock);
    entry *found = use(mappings, blob);
    pthread_mutex_unlock(&mappings->lock);
    if (open_entry(mappings, found, err))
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

static void stop_using(cm_mappings *mappings, entry *each) {
    const cm_pages *pages = pages_of(each);
    usage now = {.index = sizeof *each};
    if (pages)
        now = (usage){now.index + READER_BYTES + pages->index_bytes, cm_pages_memory(pages),
                      pages->spill_bytes};
    recount(mappings, each, now);
    if (--each->users)
        return;
    if (pages && pages->is_broken) {
        close_entry(mappings, each);
        return;
    }
    entry *ring = pages && !now.pages ? &mappings->cold : &mappings->warm;
    each->newer = ring;
    each->older = ring->older;
    each->older->newer = ring->older = each;
}

// It lets go of the lock while it writes. After a failure, the mapping is opened anew on its next
// use.
static bool spill_oldest(cm_mappings *mappings) {
    entry *oldest = mappings->warm.newer;
    cm_pages *pages = pages_of(oldest);
    int fd = -1;
    if (pages && !pages->spill_bytes && mappings->limits.disk_bytes)
        fd = cm_spill_file_create(mappings->spill_files, mappings->used.disk);
    if (!pages || (!pages->spill_bytes && fd < 0))
        return close_oldest(mappings, &mappings->warm);
    leave_ring(oldest);
    oldest->users++;
    pthread_mutex_lock(&oldest->changing);
    pthread_mutex_unlock(&mappings->lock);
    cm_waiting_begin();
    if (!cm_pages_spill(pages, fd)) {
        oldest->is_open = false;
        oldest->retry_at = 0;
        cm_mapping_deinit(&oldest->mapping);
    }
    cm_file_deinit(&oldest->mapping.file);
    cm_waiting_end();
    pthread_mutex_unlock(&oldest->changing);
    pthread_mutex_lock(&mappings->lock);
    stop_using(mappings, oldest);
    return true;
}

static void keep_to_limits(cm_mappings *mappings) {
    const entry *warm = &mappings->warm, *cold = &mappings->cold;
    for (bool goes_on = true; goes_on;) {
        const usage *used = &mappings->used;
        bool lacks_disk = used->disk > mappings->limits.disk_bytes;
        if ((lacks_disk || used->index > mappings->limits.memory_bytes / 2) && cold->newer != cold)
            goes_on = close_oldest(mappings, cold);
        else if (used->index + used->pages > mappings->limits.memory_bytes && warm->newer != warm)
            goes_on = spill_oldest(mappings);
        else if (lacks_disk && warm->newer != warm)
            goes_on = close_oldest(mappings, warm);
        else
            goes_on = false;
    }
}

void cm_mappings_release(cm_mappings *mappings, cm_hash blob) {
    pthread_mutex_lock(&mappings->lock);
    entry *found = *place_of(mappings, blob);
    if (!found)
        abort(); // It was never acquired.
    stop_using(mappings, found);
    keep_to_limits(mappings);
    pthread_mutex_unlock(&mappings->lock);
}

static void download(void *job, void *context) {
    cm_mappings *mappings = context;
    entry *wanted = job;
    open_entry(mappings, wanted, &(cm_error){0});
    pthread_mutex_lock(&mappings->lock);
    wanted->requested_at = 0;
    if (wanted->users == 1)
        wanted->awaits_use_until = cm_clock_ms() + AWAITS_USE_MS;
    mappings->downloads++;
    pthread_cond_broadcast(&mappings->has_downloaded);
    stop_using(mappings, wanted);
    keep_to_limits(mappings);
    pthread_mutex_unlock(&mappings->lock);
}

bool cm_mappings_request(cm_mappings *mappings, cm_hash blob) {
    if (!cm_store_remote_name(mappings->store))
        return false;
    pthread_mutex_lock(&mappings->lock);
    entry *found = *place_of(mappings, blob);
    if (!found || (!found->requested_at && may_open(found))) {
        found = use(mappings, blob);
        found->requested_at = cm_clock_ms();
        cm_job_threads_add(mappings->downloaders, found);
    }
    bool is_downloading = found->requested_at;
    pthread_mutex_unlock(&mappings->lock);
    return is_downloading;
}

bool cm_mappings_await(cm_mappings *mappings, cm_hash blob, cm_patience *patience) {
    if (!patience->ms || !cm_mappings_request(mappings, blob))
        return true;
    cm_waiting_begin();
    pthread_mutex_lock(&mappings->lock);
    bool is_late = false;
    for (const entry *found;
         !is_late && (found = *place_of(mappings, blob)) && found->requested_at;) {
        int64_t end_ms = found->requested_at + patience->ms;
        is_late =
            pthread_cond_clockwait(&mappings->has_downloaded, &mappings->lock, CLOCK_MONOTONIC,
                                   &(struct timespec){end_ms / 1000, end_ms % 1000 * 1000000}) != 0;
    }
    pthread_mutex_unlock(&mappings->lock);
    cm_waiting_end();
    patience->has_run_out |= is_late;
    return !is_late;
}

uint64_t cm_mappings_progress(const cm_mappings *mappings) { return mappings->downloads; }
