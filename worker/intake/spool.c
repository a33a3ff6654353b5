#include "intake/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "process/lock.h"
#include "report/wrapper.h"

#define REPORT_ENDING ".report"
#define SESSIONS_ENDING ".sessions"
#define LOCK_NAME ".lock"
#define TEST_NAME CM_FILE_TEMPORARY_PREFIX "test"

enum { BLOCK = 4096, BATCH_REPORTS = 256, BATCH_BYTES = 4 << 20, ABANDONED_SECONDS = 3600 };

struct cm_spool {
    char *folder;
    uint64_t most_bytes;
    _Atomic bool is_broken;
    pthread_mutex_t lock;
    cm_spool_usage usage;
    uint64_t writing_bytes;
    uint64_t put_reports, put_bytes; // Ever, so that a recount misses none that came meanwhile.
};

typedef struct {
    struct dirent **items;
    int count;
} listing;

static void listing_deinit(listing *files) {
    for (int i = 0; i < files->count; i++)
        free(files->items[i]);
    free((void *)files->items);
}

static uint64_t size_on_disk(uint64_t size) { return (size + BLOCK - 1) / BLOCK * BLOCK; }

static const char *path_of(const cm_spool *self, const char *name, cm_arena *arena) {
    CM_SCOPED(cm_buf) path = {0};
    cm_buf_printf(&path, "%s/%s", self->folder, name);
    return cm_arena_copy(arena, cm_buf_str(&path)).data;
}

static cm_topic topic_of(const char *name) {
    return cm_str_ends(cm_str_of(name), SESSIONS_ENDING) ? CM_TOPIC_SESSIONS : CM_TOPIC_RAW;
}

static bool is_report(const char *name) {
    return cm_str_ends(cm_str_of(name), REPORT_ENDING) || topic_of(name) == CM_TOPIC_SESSIONS;
}

// Other processes may add and remove files too. One that was killed may have left half a file.
static listing recount(cm_spool *self) {
    pthread_mutex_lock(&self->lock);
    cm_spool_usage found = {.reports = -self->put_reports, .bytes = -self->put_bytes};
    pthread_mutex_unlock(&self->lock);
    listing files = {0};
    files.count = scandir(self->folder, &files.items, NULL, alphasort);
    CM_SCOPED(cm_arena) arena = {0};
    for (int i = 0; i < files.count; i++) {
        const char *name = files.items[i]->d_name, *path = path_of(self, name, &arena);
        struct stat status;
        if (stat(path, &status) != 0)
            continue;
        found.reports += is_report(name);
        found.bytes += is_report(name) ? size_on_disk((uint64_t)status.st_size) : 0;
        if (cm_str_starts(cm_str_of(name), CM_FILE_TEMPORARY_PREFIX) &&
            cm_clock_wall_us() / 1000000 - status.st_mtime > ABANDONED_SECONDS)
            unlink(path);
    }
    CM_LOCK(&self->lock);
    found.reports += self->put_reports;
    found.bytes += self->put_bytes;
    found.is_full = self->usage.is_full && found.reports && found.bytes >= self->usage.bytes;
    self->usage = found;
    return files;
}

cm_spool *cm_spool_create(const char *folder, uint64_t most_bytes) {
    cm_spool *self = cm_alloc(1, sizeof *self);
    *self = (cm_spool){cm_strdup(folder), most_bytes, .lock = PTHREAD_MUTEX_INITIALIZER};
    CM_SCOPED(listing) files = recount(self);
    return self;
}

void cm_spool_destroy(cm_spool *spool) {
    if (spool)
        free(spool->folder);
    free(spool);
}

void cm_spool_make_private(const cm_spool *spool) {
    if (chmod(spool->folder, S_IRWXU) != 0 && errno != ENOENT && errno != ENOTDIR)
        cm_log(CM_LOG_WARNING, "cannot close %s to other users: %m", spool->folder);
}

// Clients see the error, so it names no path.
static bool write_file(cm_spool *self, const char *name, cm_str content, cm_error *err) {
    CM_SCOPED(cm_arena) arena = {0};
    bool ok = cm_file_add_private(path_of(self, name, &arena), content, err);
    self->is_broken = !ok;
    return ok ||
           cm_fail(err, CM_UNAVAILABLE, "cannot write the spool: %s", strerror(err->errno_value));
}

bool cm_spool_check(cm_spool *spool, cm_error *err) {
    CM_SCOPED(cm_arena) arena = {0};
    bool ok = write_file(spool, TEST_NAME, cm_str_of("\n"), err);
    unlink(path_of(spool, TEST_NAME, &arena));
    return ok;
}

void cm_spool_remove_if_empty(const cm_spool *spool) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_str folder = cm_str_of(spool->folder);
    unlink(path_of(spool, LOCK_NAME, &arena));
    if (rmdir(spool->folder) == 0)
        rmdir(cm_arena_copy(&arena, cm_str_head(folder, cm_str_find_last(folder, "/"))).data);
}

bool cm_spool_put(cm_spool *spool, const cm_raw_report *raw_report, cm_error *err) {
    CM_SCOPED(cm_buf) content = {0};
    cm_wrapper_write(&raw_report->origin, (cm_str){0}, &content);
    cm_buf_add_str(&content, raw_report->body);
    uint64_t size = size_on_disk(content.size);
    // Sessions are far more common than crashes, and must leave room for them.
    bool is_crash = raw_report->topic == CM_TOPIC_RAW;
    uint64_t most_bytes = spool->most_bytes / (is_crash || raw_report->came_with_crash ? 1 : 4);
    pthread_mutex_lock(&spool->lock);
    bool fits = spool->usage.bytes + spool->writing_bytes + size <= most_bytes;
    spool->writing_bytes += fits ? size : 0;
    if (is_crash)
        spool->usage.is_full = !fits;
    pthread_mutex_unlock(&spool->lock);
    if (!fits)
        return cm_fail(err, CM_UNAVAILABLE, "the spool is full: --spool-size is %" PRIu64 " MiB",
                       spool->most_bytes >> 20);
    char *name = cm_format("%016" PRId64 "-%s%s", cm_clock_wall_us(),
                           cm_hash_to_hex(cm_hash_str(cm_buf_str(&content))).text,
                           is_crash ? REPORT_ENDING : SESSIONS_ENDING);
    bool ok = write_file(spool, name, cm_buf_str(&content), err);
    free(name);
    CM_LOCK(&spool->lock);
    spool->writing_bytes -= size;
    spool->usage.reports += ok;
    spool->put_reports += ok;
    spool->usage.bytes += ok ? size : 0;
    spool->put_bytes += ok ? size : 0;
    return ok;
}

cm_spool_usage cm_spool_measure(cm_spool *spool) {
    CM_LOCK(&spool->lock);
    cm_spool_usage usage = spool->usage;
    usage.is_full |= usage.bytes + BLOCK > spool->most_bytes;
    usage.is_broken = spool->is_broken;
    return usage;
}

typedef struct {
    cm_arena arena;
    size_t count, bytes;
    const char *paths[BATCH_REPORTS];
    cm_file files[BATCH_REPORTS];
    cm_raw_report raw_reports[BATCH_REPORTS];
} batch;

// A file with no wrapper goes as it is: a worker reads it or rejects it, and so it is not lost.
static bool load(batch *next, cm_json *json, const char *path) {
    cm_error err;
    cm_file *file = &next->files[next->count];
    if (!cm_file_load(file, path, &err)) {
        cm_log(CM_LOG_WARNING, "cannot read the spool: %s", err.text);
        return false;
    }
    cm_wrapper wrapper = {0};
    cm_str body = file->bytes;
    if (cm_wrapper_probe(body))
        (void)cm_wrapper_take(json, &body, &next->arena, &wrapper, &err);
    next->paths[next->count] = path;
    next->raw_reports[next->count++] =
        (cm_raw_report){wrapper.origin, body, .topic = topic_of(path)};
    next->bytes += body.size;
    return true;
}

static bool remove_delivered(cm_spool *self, batch *sent, const bool *delivered) {
    bool are_all_gone = true;
    for (size_t i = 0; i < sent->count; i++) {
        bool is_gone = delivered[i] && unlink(sent->paths[i]) == 0;
        are_all_gone &= is_gone;
        uint64_t size = size_on_disk(sent->files[i].bytes.size);
        cm_file_deinit(&sent->files[i]);
        CM_LOCK(&self->lock);
        cm_spool_usage *usage = &self->usage;
        if (is_gone && usage->reports)
            *usage = (cm_spool_usage){.reports = usage->reports - 1,
                                      .bytes = usage->bytes - CM_MIN(usage->bytes, size)};
    }
    cm_arena_deinit(&sent->arena);
    return are_all_gone;
}

static bool drain_files(cm_spool *self, const listing *files, cm_spool_taker take, void *context) {
    CM_AUTO(cm_json) json = cm_json_create();
    bool ok = true;
    for (int i = 0, goes_on = true; goes_on && i < files->count;) {
        batch next = {0};
        for (; i < files->count && next.count < BATCH_REPORTS && next.bytes < BATCH_BYTES; i++)
            if (is_report(files->items[i]->d_name))
                ok &= load(&next, json, path_of(self, files->items[i]->d_name, &next.arena));
        bool delivered[BATCH_REPORTS] = {0};
        goes_on = !next.count || take(next.raw_reports, next.count, delivered, context);
        ok &= remove_delivered(self, &next, delivered);
    }
    return ok;
}

bool cm_spool_drain(cm_spool *spool, cm_spool_taker take, void *context) {
    CM_SCOPED(cm_arena) arena = {0};
    int lock = open(path_of(spool, LOCK_NAME, &arena), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int fault = errno;
    bool is_ours = lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0;
    CM_SCOPED(listing) files = recount(spool);
    // If another process holds the lock, it drains. A folder that is not there holds nothing.
    bool ok = is_ours ? drain_files(spool, &files, take, context)
                      : lock >= 0 || !cm_spool_measure(spool).reports;
    if (lock >= 0)
        close(lock);
    else if (!ok)
        cm_log(CM_LOG_WARNING, "cannot drain %s: %s", spool->folder, strerror(fault));
    return ok;
}
