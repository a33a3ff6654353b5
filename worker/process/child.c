#include "process/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/spawn.h"

enum { CHECK_STOP_EVERY_MS = 100, READ_SIZE = 4096 };

cm_texts cm_inherited_environment(void) {
    cm_texts variables = {0};
    for (char **each = environ; *each; each++)
        if (!cm_str_starts(cm_str_of(*each), "CRASHMILL_"))
            CM_VEC_PUSH(&variables, *each);
    CM_VEC_PUSH(&variables, CM_CHILD_VARIABLE "=1");
    return variables;
}

// `cause` is the errno value with which the start failed, or 0.
static bool keep_read_end(cm_child *child, const int ends[2], int cause, cm_error *err) {
    close(ends[1]);
    child->pipe = ends[0];
    if (!cause)
        return true;
    close(ends[0]);
    child->pid = 0;
    return cm_fail(err, CM_UNAVAILABLE, "cannot start a child process: %s", strerror(cause));
}

bool cm_child_spawn(cm_child *child, char *const *words, char *const *environment, int input,
                    cm_error *err) {
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) != 0)
        return keep_read_end(child, ends, errno, err);
    int cause = cm_spawn_self(words, environment, input, ends[1], false, &child->pid);
    return keep_read_end(child, ends, cause, err);
}

bool cm_child_fork(cm_child *child, void (*run)(void *context, int output), void *context,
                   cm_error *err) {
    int ends[2] = {-1, -1};
    child->pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child->pid != 0)
        return keep_read_end(child, ends, child->pid < 0 ? errno : 0, err);
    run(context, ends[1]);
    _exit(0);
}

// The end of the output is the end of the child.
static void read_output(cm_child *child) {
    ssize_t size = read(child->pipe, cm_buf_room(&child->output, READ_SIZE), READ_SIZE);
    if (size > 0) {
        child->output.size += (size_t)size;
        return;
    }
    close(child->pipe);
    child->status = -1;
    waitpid(child->pid, &child->status, 0);
    child->pid = 0;
}

size_t cm_child_wait_any(cm_child *children, size_t count, const cm_stop *stop) {
    for (;;) {
        struct pollfd pipes[CM_MOST_CHILDREN];
        size_t running = 0;
        for (cm_child *each = children; each < children + count; each++) {
            if (each->pid && cm_stop_is_requested(stop))
                each->was_stopped = kill(each->pid, SIGKILL) == 0;
            if (each->pid)
                pipes[running++] = (struct pollfd){each->pipe, POLLIN, 0};
        }
        poll(pipes, running, CHECK_STOP_EVERY_MS);
        for (size_t i = 0, polled = 0; polled < running; i++) {
            if (!children[i].pid || !pipes[polled++].revents)
                continue;
            read_output(&children[i]);
            if (!children[i].pid)
                return i;
        }
    }
}
