#include "intake/private_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "process/lock.h"

static bool sync_folder(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool ok = fsync(fd) == 0 || errno == EINVAL; // Some network file systems have no such step.
    close(fd);
    return ok;
}

static bool undo(const char *path) {
    int cause = errno;
    remove(path);
    errno = cause;
    return false;
}

// A folder that was not synced is removed, or the next call would take it for safe.
static bool make_folder(const char *path) {
    if (mkdir(path, S_IRWXU) != 0)
        return errno == EEXIST;
    char *parent = cm_format("%s/..", path);
    bool ok = sync_folder(parent) || undo(path);
    free(parent);
    return ok;
}

static bool make_folders(const char *path) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // No one builds on an unsynced folder.
    CM_LOCK(&lock);
    CM_SCOPED(cm_buf) folder = {0};
    for (cm_str rest = cm_str_of(path); rest.size; cm_buf_add_char(&folder, '/')) {
        cm_buf_add_str(&folder, cm_str_cut(&rest, "/"));
        if (folder.size && !make_folder(cm_buf_cstr(&folder)))
            return false;
    }
    return true;
}

static bool write_and_rename(char *temporary, const char *folder, const char *path, cm_str bytes) {
    int fd = mkostemp(temporary, O_CLOEXEC); // Its mode is 0600.
    if (fd < 0)
        return false;
    bool is_written = cm_file_write_all(fd, bytes) && fsync(fd) == 0;
    if (close(fd) != 0 || !is_written || rename(temporary, path) != 0)
        return undo(temporary);
    return sync_folder(folder) || undo(path);
}

bool cm_private_file_add(const char *folder, const char *name, cm_str bytes) {
    char *temporary = cm_format("%s/" CM_FILE_TEMPORARY_PREFIX "XXXXXX", folder);
    char *path = cm_format("%s/%s", folder, name);
    bool ok = make_folders(folder) && write_and_rename(temporary, folder, path, bytes);
    free(temporary);
    free(path);
    return ok;
}
