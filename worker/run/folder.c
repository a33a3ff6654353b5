#include "run/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

// A process that was just killed may not have gone yet.
enum { TRIES = 10, PAUSE_MS = 50 };

bool cm_folder_claim(const char *folder, cm_error *err) {
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return cm_fail_errno(err, folder);
    for (int i = 0; i < TRIES; i++, cm_clock_sleep_ms(PAUSE_MS))
        if (flock(fd, LOCK_EX | LOCK_NB) == 0)
            return true;
    if (errno == EWOULDBLOCK)
        cm_error_set(err, CM_UNAVAILABLE, "%s is in use by another 'crashmill run'", folder);
    else
        cm_error_set_errno(err, folder);
    close(fd);
    return false;
}

bool cm_folder_make(const char *folder, cm_error *err) {
    return access(folder, F_OK) == 0 || (cm_file_make_folders(folder, err) &&
                                         (chmod(folder, 0700) == 0 || cm_fail_errno(err, folder)));
}

static bool is_full(const char *folder) {
    enum { LEAST_BYTES = 1 << 20 };
    struct statvfs disk;
    return statvfs(folder, &disk) == 0 && disk.f_blocks &&
           (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize < LEAST_BYTES;
}

void cm_folder_await_room(const char *folder, const cm_stop *stop) {
    if (is_full(folder))
        cm_log(CM_LOG_WARNING, "the disk of %s is full; waiting for room", folder);
    while (is_full(folder) && !cm_stop_wait(stop, 500))
        continue;
}
