#include "store/local_copies.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"

typedef struct {
    cm_hash blob;
    uint64_t size;
    int64_t used_at_us;
} copy;

static const char *path_of(const cm_local_copies *copies, cm_hash blob, cm_buf *path) {
    path->size = 0;
    cm_buf_printf(path, "%s/%s.symmap", copies->folder, cm_hash_to_hex(blob).text);
    return cm_buf_cstr(path);
}

bool cm_local_copies_load(const cm_local_copies *copies, cm_hash blob, cm_file *file) {
    CM_SCOPED(cm_buf) path = {0};
    cm_error ignored;
    if (!copies->folder || !cm_file_load(file, path_of(copies, blob, &path), &ignored))
        return false;
    utimensat(AT_FDCWD, path.data, NULL, 0);
    return true;
}

static int compare_newest_first(const void *left, const void *right) {
    return CM_COMPARE(((const copy *)right)->used_at_us, ((const copy *)left)->used_at_us);
}

static void shrink_to(const cm_local_copies *copies, uint64_t most_bytes) {
    CM_VEC(copy) found = {0};
    DIR *folder = opendir(copies->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        cm_str name = cm_str_of(entry->d_name);
        cm_hash blob;
        struct stat status;
        if (cm_str_is(cm_str_skip(name, 32), ".symmap") &&
            cm_hash_from_hex(cm_str_head(name, 32), &blob) &&
            fstatat(dirfd(folder), entry->d_name, &status, 0) == 0)
            CM_VEC_PUSH(&found,
                        (copy){blob, (uint64_t)status.st_size,
                               status.st_mtim.tv_sec * 1000000 + status.st_mtim.tv_nsec / 1000});
    }
    if (folder)
        closedir(folder);
    CM_VEC_SORT(&found, compare_newest_first);
    CM_SCOPED(cm_buf) path = {0};
    uint64_t total = 0;
    for (size_t i = 0; i < found.count; i++)
        if ((total += found.items[i].size) > most_bytes)
            unlink(path_of(copies, found.items[i].blob, &path));
    free(found.items);
}

// Making room reads the whole folder, so it makes enough for many.
void cm_local_copies_keep(cm_local_copies *copies, cm_hash blob, cm_str bytes) {
    if (!copies->folder || bytes.size > copies->most_bytes)
        return;
    if ((copies->room -= (int64_t)bytes.size) < 0) {
        uint64_t most = copies->most_bytes - bytes.size,
                 share = CM_MIN(copies->most_bytes / 16, most);
        shrink_to(copies, most - share);
        copies->room = (int64_t)share;
    }
    CM_SCOPED(cm_buf) path = {0};
    cm_error err;
    if (!cm_file_replace_unsynced(path_of(copies, blob, &path), bytes, &err) &&
        !atomic_exchange(&copies->has_warned, true))
        cm_log(CM_LOG_WARNING, "mappings will be downloaded each time; set --store-cache: %s",
               err.text);
}
