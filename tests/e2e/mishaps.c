// Preloaded into workers, to give them faults that the product has no switch for. MISHAPS names a
// folder, through which the test and the processes talk.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *path_of(const char *name, int number) {
    static _Thread_local char path[4096];
    snprintf(path, sizeof path, "%s/%s%.0d", getenv("MISHAPS"), name, number);
    return path;
}

// True for the first `times` calls, in whichever processes they come.
static bool is_among_first(const char *name, int times) {
    for (int number = 1; number <= times; number++)
        if (mkdir(path_of(name, number), 0777) == 0)
            return true;
    return false;
}

static bool is(const unsigned char *user, size_t size, const char *marker) {
    return size == strlen(marker) && memcmp(user, marker, size) == 0;
}

// A worker hashes each report's user with this, so a report can ask for a mishap.
int EVP_MAC_update(void *mac, const unsigned char *user, size_t size);
int EVP_MAC_update(void *mac, const unsigned char *user, size_t size) {
    if (is(user, size, "abort") || (is(user, size, "abort twice") && is_among_first("aborted", 2)))
        abort();
    if (is(user, size, "kill") ||
        (is(user, size, "kill four times") && is_among_first("killed", 4)))
        raise(SIGKILL);
    if (is(user, size, "abort later") && access(path_of("later", 0), F_OK) == 0)
        abort();
    if (is(user, size, "hang") ||
        (is(user, size, "hang later") && access(path_of("later", 0), F_OK) == 0))
        for (;;)
            pause();
    static _Thread_local int (*real)(void *, const unsigned char *, size_t);
    if (!real)
        real = (int (*)(void *, const unsigned char *, size_t))dlsym(RTLD_NEXT, "EVP_MAC_update");
    return real(mac, user, size);
}

// While the file "full" exists, no file on a disk takes another byte.
static bool is_full(int fd) {
    struct stat file;
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode) || !file.st_nlink ||
        access(path_of("full", 0), F_OK) != 0)
        return false;
    if (fd > STDERR_FILENO)
        mkdir(path_of("refused", 0), 0777);
    errno = ENOSPC;
    return true;
}

// SQLite writes with this.
ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset) {
    return is_full(fd) ? -1 : syscall(SYS_pwrite64, fd, buf, n, offset);
}

ssize_t write(int fd, const void *buf, size_t n) {
    if (is_full(fd))
        return -1;
    static _Thread_local ssize_t (*real)(int, const void *, size_t);
    if (!real)
        real = (ssize_t(*)(int, const void *, size_t))dlsym(RTLD_NEXT, "write");
    return real(fd, buf, n);
}

// While the file "down" exists, nothing in the store opens. While "slow" does, each try takes 150
// ms. crashmill is built with 64-bit file offsets, so this is its `open`.
int open64(const char *file, int oflag, ...) {
    va_list rest;
    va_start(rest, oflag);
    unsigned mode = oflag & O_CREAT ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    const char *store = path_of("store/", 0);
    if (strncmp(file, store, strlen(store)) == 0) {
        if (access(path_of("slow", 0), F_OK) == 0)
            usleep(150000);
        if (access(path_of("down", 0), F_OK) == 0) {
            errno = EIO;
            return -1;
        }
    }
    return openat(AT_FDCWD, file, oflag, mode);
}
