#include "resolve/spill_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "base/log.h"

static int refuse(const char *folder, const char *cause) {
    static atomic_bool has_warned;
    if (!atomic_exchange(&has_warned, true))
        cm_log(CM_LOG_WARNING,
               "the mappings in use outgrow --cache-memory, and cannot go to %s, as %s; "
               "this is much slower, so set TMPDIR to a local disk",
               folder, cause);
    return -1;
}

int cm_spill_file_create(size_t count, uint64_t bytes) {
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/var/tmp";
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (count >= files.rlim_max / 2)
        return refuse(folder, "too few files may be open");
    if (files.rlim_cur < files.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    struct statfs disk;
    if (statfs(folder, &disk) != 0 || disk.f_bavail * (uint64_t)disk.f_bsize <= bytes)
        return refuse(folder, "it has too little room");
    if (disk.f_type == TMPFS_MAGIC)
        return refuse(folder, "it lies in memory");
    int fd = open(folder, O_TMPFILE | O_NOATIME | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 ? fd : refuse(folder, "no file can be made there");
}
