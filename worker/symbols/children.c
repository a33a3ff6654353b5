#include "symbols/children.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    pid_t pid;
    int reports_fd;
    bool is_done;
    cm_file reports;
    cm_error fault;
} child;

static void write_report(const cm_upload_report *report, void *fd) {
    if (!cm_file_write_all(*(int *)fd, (cm_str){(const char *)report, sizeof *report}))
        _exit(1);
}

static _Noreturn void work(const cm_upload_plan *plan, const char *path, int fd) {
    cm_limits_apply(&plan->limits);
    cm_file file = {0};
    cm_upload_report report = {0};
    bool is_local = strcmp(path, "-") != 0;
    if (is_local ? cm_file_load(&file, path, &report.fault)
                 : cm_file_load_fd(&file, STDIN_FILENO, path, &report.fault))
        cm_upload(plan->target,
                  &(cm_debug_file){.bytes = file.bytes,
                                   .path = is_local ? path : plan->stdin_name,
                                   .is_local = is_local},
                  write_report, &fd);
    else
        write_report(&report, &fd);
    _exit(0);
}

static bool start(const cm_upload_plan *plan, const char *path, child *each) {
    fflush(stdout);
    each->reports_fd = memfd_create("reports", MFD_CLOEXEC);
    each->pid = each->reports_fd < 0 ? -1 : fork();
    if (each->pid == 0)
        work(plan, path, each->reports_fd);
    if (each->pid > 0)
        return true;
    cm_error_set_errno(&each->fault, "cannot start a converter");
    if (each->reports_fd >= 0)
        close(each->reports_fd);
    each->is_done = true;
    return false;
}

// Returns the index of the child that ended, or `count` if it was none of ours.
static size_t await_one(const cm_upload_plan *plan, child *children, size_t count) {
    int status = 0;
    pid_t pid = wait(&status);
    size_t index = 0;
    while (index < count && (children[index].is_done || children[index].pid != pid))
        index++;
    if (index < count) {
        child *each = &children[index];
        lseek(each->reports_fd, 0, SEEK_SET);
        if (cm_file_load_fd(&each->reports, each->reports_fd, "the converter's report",
                            &each->fault))
            (void)cm_limits_check_status(&plan->limits, status, &each->fault);
        close(each->reports_fd);
        each->is_done = true;
    }
    return index;
}

static void report(const cm_upload_plan *plan, const cm_found_file *file, child *each) {
    cm_upload_report one;
    for (cm_str rest = each->reports.bytes; rest.size >= sizeof one;
         rest = cm_str_skip(rest, sizeof one)) {
        memcpy(&one, rest.data, sizeof one);
        plan->report(file, &one, plan->context);
    }
    if (each->fault.code != CM_OK)
        plan->report(file, &(cm_upload_report){.fault = each->fault}, plan->context);
    cm_file_deinit(&each->reports);
}

void cm_upload_files(const cm_upload_plan *plan, const cm_found_files *files) {
    signal(SIGCHLD, SIG_DFL); // If our parent ignored it, no status would reach us.
    child *children = cm_alloc(files->count, sizeof *children);
    uint64_t bytes_done = 0;
    for (size_t started = 0, running = 0, reported = 0; reported < files->count;) {
        for (; started < files->count && running < plan->parallel; started++)
            running += start(plan, files->items[started].path, &children[started]);
        plan->progress(started - running, bytes_done, plan->context);
        size_t ended =
            reported + (running ? await_one(plan, children + reported, started - reported) : 0);
        if (running && ended < started) {
            running--;
            bytes_done += files->items[ended].size;
        }
        for (; reported < started && children[reported].is_done; reported++)
            report(plan, &files->items[reported], &children[reported]);
    }
    free(children);
}
