// Preloaded into `serve`. While the file $FAILING_SYNC exists, fsync fails on each path that
// matches the pattern in it.
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int fd) {
    char pattern[PATH_MAX] = "", path[PATH_MAX] = "", link[64];
    const char *control = getenv("FAILING_SYNC");
    FILE *file = control ? fopen(control, "re") : NULL;
    if (file) {
        fgets(pattern, sizeof pattern, file);
        fclose(file);
    }
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0 && fnmatch(pattern, path, 0) == 0) {
        errno = EIO;
        return -1;
    }
    return (int)syscall(SYS_fsync, fd);
}
