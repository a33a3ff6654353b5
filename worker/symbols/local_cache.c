#include "symbols/local_cache.h"

#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

char *cm_user_cache_path(const char *name) {
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (caches && *caches == '/')
        return cm_format("%s/crashmill/%s", caches, name);
    return home && *home ? cm_format("%s/.cache/crashmill/%s", home, name) : NULL;
}

// Another user could plant names in a folder of theirs, and could not use what `sudo` left there.
static bool make_private_folder(const char *folder) {
    mode_t mask = umask(077);
    struct stat status;
    bool exists = stat(folder, &status) == 0 ||
                  (cm_file_make_folders(folder, &(cm_error){0}) && stat(folder, &status) == 0);
    umask(mask);
    return exists && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           access(folder, R_OK | W_OK | X_OK) == 0 &&
           (!(status.st_mode & 077) || chmod(folder, 0700) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

typedef struct {
    const char *folder;
    int ends[2];
} removal;

// The pipe closes when the parent and its converters have ended, even by a signal.
static void remove_when_unused(void *context, int output) {
    (void)output;
    const removal *job = context;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    close(job->ends[1]);
    if (read(job->ends[0], &(char){0}, 1) == 0)
        nftw(job->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static bool make_temporary_folder(cm_local_cache *cache, const char *parent, cm_error *err) {
    free(cache->folder);
    cache->folder = cm_format("%s/crashmill-XXXXXX", parent);
    removal job = {cache->folder, {-1, -1}};
    if (!mkdtemp(cache->folder))
        return cm_fail_errno(err, parent);
    bool ok = pipe2(job.ends, O_CLOEXEC) == 0
                  ? cm_child_fork(&cache->remover, remove_when_unused, &job, err)
                  : cm_fail_errno(err, "pipe");
    close(job.ends[0]);
    cache->remover_input = job.ends[1];
    if (!ok) {
        close(job.ends[1]);
        rmdir(cache->folder);
    }
    return ok;
}

bool cm_local_cache_init(cm_local_cache *cache, cm_error *err) {
    cache->folder = cm_user_cache_path("local");
    if (cache->folder && make_private_folder(cache->folder))
        return true;
    const char *const parents[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < CM_COUNT(parents); i++)
        if (parents[i] && *parents[i] && make_temporary_folder(cache, parents[i], err))
            return true;
    return cm_fail_in(err, "no folder can be written; set XDG_CACHE_HOME");
}

void cm_local_cache_deinit(cm_local_cache *cache) {
    if (cache->remover.pid) {
        close(cache->remover_input);
        cm_child_wait_any(&cache->remover, 1, NULL);
    }
    cm_child_deinit(&cache->remover);
    free(cache->folder);
}

typedef struct {
    char *path;
    uint64_t size;
    int64_t used_at;
} cached_file;

static int compare_newest_first(const void *left, const void *right) {
    return CM_COMPARE(((const cached_file *)right)->used_at, ((const cached_file *)left)->used_at);
}

void cm_local_cache_shrink(const cm_local_cache *cache, uint64_t most_bytes) {
    CM_VEC(cached_file) files = {0};
    FTS *tree =
        fts_open((char *[]){cache->folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    // The store's marker lies at the top, and its locks and unfinished files start with a dot.
    for (const FTSENT *each; tree && (each = fts_read(tree));)
        if (each->fts_info == FTS_F && each->fts_level > 1 && each->fts_name[0] != '.')
            CM_VEC_PUSH(&files, (cached_file){
                                    cm_strdup(each->fts_path), (uint64_t)each->fts_statp->st_size,
                                    CM_MAX(each->fts_statp->st_atime, each->fts_statp->st_mtime)});
    if (tree)
        fts_close(tree);
    CM_VEC_SORT(&files, compare_newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < files.count; i++) {
        total += files.items[i].size;
        if (total > most_bytes)
            unlink(files.items[i].path);
        free(files.items[i].path);
    }
    free(files.items);
}
