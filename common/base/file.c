#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

// A mapped file that shrinks raises SIGBUS, so only files that are costly to copy are mapped.
enum { MAP_FROM_SIZE = 4 << 20 };

static bool read_to_end(cm_file *file, int fd, size_t expected) {
    cm_buf buf = {0};
    cm_buf_room(&buf, expected + 1);
    for (;;) {
        char *room = cm_buf_room(&buf, 1);
        ssize_t got = read(fd, room, buf.capacity - buf.size);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR) {
            cm_buf_deinit(&buf);
            return false;
        }
        buf.size += (size_t)CM_MAX(got, 0);
    }
    *file = (cm_file){.bytes = cm_buf_str(&buf)};
    return true;
}

bool cm_file_load_fd(cm_file *file, int fd, const char *name, cm_error *err) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return cm_fail_errno(err, name);
    size_t size = S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    if (size < MAP_FROM_SIZE)
        return read_to_end(file, fd, size) || cm_fail_errno(err, name);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return cm_fail_errno(err, name);
    *file = (cm_file){.bytes = {bytes, size}, .mapped = true};
    return true;
}

bool cm_file_load(cm_file *file, const char *path, cm_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return cm_fail_errno(err, path);
    bool ok = cm_file_load_fd(file, fd, path, err);
    close(fd);
    return ok;
}

void cm_file_deinit(cm_file *file) {
    if (file->mapped)
        munmap((void *)file->bytes.data, file->bytes.size);
    else
        free((void *)file->bytes.data);
    *file = (cm_file){0};
}

bool cm_file_write_all(int fd, cm_str bytes) {
    while (bytes.size) {
        ssize_t written = write(fd, bytes.data, bytes.size);
        if (written < 0 && errno != EINTR)
            return false;
        bytes = cm_str_skip(bytes, (size_t)CM_MAX(written, 0));
    }
    return true;
}

int cm_file_create_unnamed(cm_error *err) {
    const char *folder = getenv("TMPDIR");
    char *path = cm_format("%s/crashmill-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        cm_error_set(err, CM_UNAVAILABLE, "cannot make a temporary file; check TMPDIR: %m");
    else
        unlink(path);
    free(path);
    return fd;
}

// EINVAL means that the file system has no such step, as some network file systems do not.
static bool sync_folder(const char *path, cm_error *err) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return cm_fail_errno(err, path);
    bool ok = fsync(fd) == 0 || errno == EINVAL || cm_fail_errno(err, path);
    close(fd);
    return ok;
}

static bool make_folder(const char *path, mode_t mode, cm_error *err) {
    if (mkdir(path, mode) != 0)
        return errno == EEXIST || cm_fail_errno(err, path);
    char *parent = cm_format("%s/..", path);
    bool ok = sync_folder(parent, err);
    free(parent);
    if (!ok) // The next try would find it, and take it for synced.
        rmdir(path);
    return ok;
}

// Makes each folder whose name ends with a slash in `path`.
static bool make_folders_above(const char *path, mode_t mode, cm_error *err) {
    CM_SCOPED(cm_buf) folder = {0};
    for (const char *at = path; *at; cm_buf_add_char(&folder, *at++))
        if (*at == '/' && folder.size && !make_folder(cm_buf_cstr(&folder), mode, err))
            return false;
    return true;
}

bool cm_file_make_folders(const char *path, cm_error *err) {
    return make_folders_above(path, 0777, err) && make_folder(path, 0777, err);
}

typedef enum { SHARED, PRIVATE, UNSYNCED } file_kind;

static bool write_and_rename(const char *path, cm_str bytes, file_kind kind, cm_error *err) {
    const char *slash = strrchr(path, '/');
    CM_SCOPED(cm_buf) folder = {0};
    cm_buf_add_str(&folder, slash ? (cm_str){path, (size_t)(slash - path) + 1} : cm_str_of("./"));
    uint64_t unique;
    if (getentropy(&unique, sizeof unique) != 0)
        return cm_fail_errno(err, "getentropy");
    CM_SCOPED(cm_buf) temporary = {0};
    cm_buf_printf(&temporary, "%s" CM_FILE_TEMPORARY_PREFIX, cm_buf_cstr(&folder));
    cm_buf_add_hex(&temporary, unique);
    int fd = open(cm_buf_cstr(&temporary), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                  kind == PRIVATE ? 0600 : 0666);
    if (fd < 0)
        return cm_fail_errno(err, path);
    bool ok = cm_file_write_all(fd, bytes) && (kind == UNSYNCED || fsync(fd) == 0);
    ok = close(fd) == 0 && ok && rename(temporary.data, path) == 0;
    if (!ok) {
        cm_error_set_errno(err, path);
        unlink(temporary.data);
        return false;
    }
    ok = kind == UNSYNCED || sync_folder(folder.data, err);
    if (!ok && kind == PRIVATE)
        unlink(path);
    return ok;
}

bool cm_file_replace(const char *path, cm_str bytes, cm_error *err) {
    return make_folders_above(path, 0777, err) && write_and_rename(path, bytes, SHARED, err);
}

bool cm_file_replace_unsynced(const char *path, cm_str bytes, cm_error *err) {
    return make_folders_above(path, 0777, err) && write_and_rename(path, bytes, UNSYNCED, err);
}

bool cm_file_add_private(const char *path, cm_str bytes, cm_error *err) {
    // No thread builds on a folder that is not synced yet. Other files do not take the lock, since
    // they may be on a share that hangs.
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool has_folder = make_folders_above(path, 0700, err);
    pthread_mutex_unlock(&lock);
    return has_folder && write_and_rename(path, bytes, PRIVATE, err);
}
