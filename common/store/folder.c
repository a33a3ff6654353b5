// A store in a folder, which may be on a network file system.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/backend.h"

static const char *path_of(const cm_backend *backend, const char *key, cm_buf *path) {
    cm_buf_printf(path, "%s/%s", backend->name, key);
    return cm_buf_cstr(path);
}

static void read_files(cm_backend *backend, cm_backend_read *reads, size_t count) {
    for (cm_backend_read *each = reads; each < reads + count; each++) {
        CM_SCOPED(cm_buf) path = {0};
        each->error.code = CM_OK;
        cm_file_load(&each->file, path_of(backend, each->key, &path), &each->error);
    }
}

static bool fail_to_write(cm_error *err) {
    int cause = err->errno_value;
    err->code = cause == EACCES || cause == EPERM || cause == EROFS ? CM_DENIED : CM_UNAVAILABLE;
    return false;
}

static bool write_file(cm_backend *backend, const char *key, cm_str bytes, cm_error *err) {
    CM_SCOPED(cm_buf) path = {0};
    return cm_file_replace(path_of(backend, key, &path), bytes, err) || fail_to_write(err);
}

static bool edit_file(cm_backend *backend, const char *key, cm_backend_edit edit, void *context,
                      cm_error *err) {
    CM_SCOPED(cm_file) present = {0};
    CM_SCOPED(cm_buf) next = {0};
    if (!cm_backend_load(backend, key, &present, err) && err->code != CM_NOT_FOUND)
        return false;
    return edit(present.bytes, &next, context, err) &&
           (!next.size || write_file(backend, key, cm_buf_str(&next), err));
}

static bool update_file(cm_backend *backend, const char *key, cm_backend_edit edit, void *context,
                        cm_error *err) {
    CM_SCOPED(cm_buf) path = {0};
    path_of(backend, key, &path);
    path.size -= cm_str_base_name(cm_buf_str(&path)).size;
    if (!cm_file_make_folders(cm_buf_cstr(&path), err))
        return false;
    cm_buf_add(&path, ".lock");
    int lock = open(cm_buf_cstr(&path), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0 && errno == EACCES && access(path.data, F_OK) == 0) // Another user made it.
        lock = open(path.data, O_RDONLY | O_CLOEXEC);
    if (lock < 0)
        return cm_fail_errno(err, path.data);
    bool ok = TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) == 0
                  ? edit_file(backend, key, edit, context, err)
                  : cm_fail_errno(err, path.data);
    close(lock);
    return ok;
}

static int is_visible(const struct dirent *entry) { return entry->d_name[0] != '.'; }

static bool list_files(cm_backend *backend, const char *key, cm_backend_visit visit, void *context,
                       cm_error *err) {
    CM_SCOPED(cm_buf) path = {0};
    struct dirent **entries;
    int count = scandir(path_of(backend, key, &path), &entries, is_visible, alphasort);
    if (count < 0 && errno == ENOTDIR)
        return visit(key, context, err);
    if (count < 0 && errno == ENOENT)
        return access(backend->name, F_OK) == 0 ||
               cm_fail(err, CM_NOT_FOUND, "there is no store at %s", backend->name);
    if (count < 0)
        return cm_fail_errno(err, path.data);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        char *inner = cm_format("%s/%s", key, entries[i]->d_name);
        ok = ok && list_files(backend, inner, visit, context, err);
        free(inner);
        free(entries[i]);
    }
    free((void *)entries);
    return ok;
}

static bool remove_file(cm_backend *backend, const char *key, cm_error *err) {
    CM_SCOPED(cm_buf) path = {0};
    return unlink(path_of(backend, key, &path)) == 0 || cm_fail_errno(err, path.data);
}

// A file server gives a new file its own time.
static bool read_clock(cm_backend *backend, int64_t *now, cm_error *err) {
    CM_SCOPED(cm_buf) path = {0};
    path_of(backend, CM_FILE_TEMPORARY_PREFIX "XXXXXX", &path);
    int fd = mkostemp(path.data, O_CLOEXEC);
    if (fd < 0) {
        cm_error_set_errno(err, backend->name);
        return fail_to_write(err);
    }
    struct stat status;
    bool ok = fstat(fd, &status) == 0 || cm_fail_errno(err, backend->name);
    *now = ok ? status.st_mtime : 0;
    close(fd);
    unlink(path.data);
    return ok;
}

static void destroy(cm_backend *backend) {
    free(backend->name);
    free(backend);
}

cm_backend *cm_folder_backend_create(const char *path, cm_error *err) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)) {
        cm_error_set(err, CM_UNAVAILABLE, "the store %s is a file, not a folder", path);
        return NULL;
    }
    cm_backend *backend = cm_alloc(1, sizeof *backend);
    *backend = (cm_backend){read_files,  write_file, update_file, list_files,
                            remove_file, read_clock, destroy,     .name = cm_strdup(path)};
    return backend;
}
