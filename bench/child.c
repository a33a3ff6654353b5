#include "child.h"

#include <fcntl.h>
#include <glob.h>
#include <netinet/in.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/queue_flags.h"

static bool spawn(bench_child *child, const char *const *words,
                  const posix_spawn_file_actions_t *files, cm_error *err) {
    BENCH_TEXT self = realpath("/proc/self/exe", NULL);
    BENCH_TEXT path =
        cm_format("%.*s%s", (int)(cm_str_of(self).size - cm_str_base_name(cm_str_of(self)).size),
                  self ? self : "", words[0]);
    child->name = words[0];
    int fault = posix_spawn(&child->pid, path, files, NULL, (char *const *)words, environ);
    return !fault || cm_fail(err, CM_NOT_FOUND, "cannot run %s: %s", path, strerror(fault));
}

bool bench_child_start(bench_child *child, const bench_run *run, const char *const *words,
                       cm_error *err) {
    cm_texts all = {0};
    for (; *words; words++)
        CM_VEC_PUSH(&all, *words);
    CM_VEC_PUSH(&all, "--brokers");
    CM_VEC_PUSH(&all, run->brokers);
    for (size_t i = 0; i < run->args->given.count; i++) {
        if (run->args->given.items[i].flag == &cm_flag_property) {
            CM_VEC_PUSH(&all, "-X");
            CM_VEC_PUSH(&all, run->args->given.items[i].value);
        }
    }
    CM_VEC_PUSH(&all, NULL);
    bool ok = spawn(child, all.items, NULL, err);
    free((void *)all.items);
    return ok;
}

bool bench_capture(const char *const *words, const char *input, cm_file *printed,
                   double *cpu_seconds, cm_error *err) {
    cm_file_deinit(printed);
    int fd = cm_file_create_unnamed(err);
    if (fd < 0)
        return false;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, input ? input : "/dev/null", O_RDONLY,
                                     0);
    posix_spawn_file_actions_adddup2(&files, fd, STDOUT_FILENO);
    bench_child child = {0};
    bool ok = spawn(&child, words, &files, err) && bench_child_finish(&child, false, err) &&
              (lseek(fd, 0, SEEK_SET) == 0 || cm_fail_errno(err, words[0])) &&
              cm_file_load_fd(printed, fd, words[0], err);
    posix_spawn_file_actions_destroy(&files);
    close(fd);
    if (cpu_seconds)
        *cpu_seconds = child.cpu_seconds;
    return ok;
}

bool bench_child_is_running(const bench_child *child) {
    siginfo_t status = {0};
    return waitid(P_PID, (id_t)child->pid, &status, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           !status.si_pid;
}

double bench_child_cpu_seconds(const bench_child *child) {
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(child->pid, &clock) == 0)
        clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

// A thread's stat is its id, its name in brackets, 11 other fields, and its user and system ticks.
static uint64_t kafka_ticks_in(cm_str stat) {
    if (!cm_str_holds(stat, " (rdk:"))
        return 0;
    cm_str rest = cm_str_skip(stat, cm_str_find(stat, ") ") + 1);
    for (int i = 0; i < 11; i++)
        cm_str_next_word(&rest);
    uint64_t user = 0, kernel = 0;
    bool ok = cm_str_to_decimal(cm_str_next_word(&rest), &user) &&
              cm_str_to_decimal(cm_str_next_word(&rest), &kernel);
    return ok ? user + kernel : 0;
}

double bench_child_kafka_cpu_seconds(const bench_child *child) {
    BENCH_TEXT pattern = cm_format("/proc/%d/task/*/stat", child->pid);
    glob_t threads = {0};
    glob(pattern, GLOB_NOSORT, NULL, &threads);
    uint64_t ticks = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        CM_SCOPED(cm_file) stat = {0};
        if (cm_file_load(&stat, threads.gl_pathv[i], &(cm_error){0}))
            ticks += kafka_ticks_in(stat.bytes);
    }
    globfree(&threads);
    return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

size_t bench_child_peak_memory(const bench_child *child) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", child->pid);
    CM_SCOPED(cm_file) status = {0};
    cm_error ignored;
    cm_file_load(&status, path, &ignored);
    cm_str rest = cm_str_skip(status.bytes, cm_str_find(status.bytes, "VmHWM:") + strlen("VmHWM:"));
    uint64_t kib;
    return cm_str_to_decimal(cm_str_next_word(&rest), &kib) ? kib << 10 : 0;
}

bool bench_child_finish(bench_child *child, bool stop, cm_error *err) {
    if (stop)
        kill(child->pid, SIGTERM);
    int status = -1;
    struct rusage used = {0};
    wait4(child->pid, &status, 0, &used);
    child->cpu_seconds = (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                         (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
    return status == 0 || cm_fail(err, CM_UNAVAILABLE, "%s failed", child->name);
}

static struct sockaddr_in on_loopback(int port) {
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
}

int bench_free_port(void) {
    struct sockaddr_in address = on_loopback(0);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        abort();
    close(fd);
    return ntohs(address.sin_port);
}

void bench_read_metrics(int port, cm_buf *metrics) {
    struct sockaddr_in address = on_loopback(port);
    CM_SCOPED(cm_file) reply = {0};
    cm_error ignored;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        cm_file_write_all(fd, cm_str_of("GET /metrics HTTP/1.0\r\n\r\n")))
        cm_file_load_fd(&reply, fd, "metrics", &ignored);
    close(fd);
    cm_buf_add_str(metrics, reply.bytes);
}
