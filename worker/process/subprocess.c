#include "process/subprocess.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "process/spawn.h"
#include "process/stop.h"

enum { LONGEST_VALUE = 8192, TICK_MS = 100, STEP = 4096 };

void cm_subprocess_deinit(cm_subprocess *child) {
    for (size_t i = 0; i < child->variables.count; i++)
        free(child->variables.items[i]);
    free((void *)child->variables.items);
    cm_file_deinit(&child->output);
}

void cm_subprocess_set(cm_subprocess *child, const char *name, cm_str value) {
    CM_VEC_PUSH(&child->variables,
                cm_format("CRASHMILL_%s=%.*s", name, (int)CM_MIN(value.size, LONGEST_VALUE),
                          value.size ? value.data : ""));
}

void cm_subprocess_set_number(cm_subprocess *child, const char *name, uint64_t value) {
    CM_VEC_PUSH(&child->variables, cm_format("CRASHMILL_%s=%" PRIu64, name, value));
}

void cm_subprocess_set_limits(cm_subprocess *child, const cm_limits *limits) {
    cm_subprocess_set_number(child, "CONVERT_MEMORY", limits->memory_mib);
    cm_subprocess_set_number(child, "CONVERT_TIMEOUT", limits->seconds);
}

static int spawn(cm_subprocess *child, char *const *words, int input, int output, pid_t *pid) {
    for (char **each = environ; *each; each++)
        if (!cm_str_starts(cm_str_of(*each), "CRASHMILL_"))
            CM_VEC_PUSH(&child->variables, cm_strdup(*each));
    CM_VEC_PUSH(&child->variables, NULL);
    return cm_spawn_self(words, child->variables.items, input, output, pid);
}

static void await(cm_subprocess *child, pid_t pid, int output) {
    cm_buf said = {0};
    for (ssize_t got = 1; got > 0;) {
        if (cm_stop_is_requested(cm_process_stop()))
            kill(pid, SIGKILL);
        if (poll(&(struct pollfd){output, POLLIN, 0}, 1, TICK_MS) <= 0)
            continue;
        got = read(output, cm_buf_room(&said, STEP), STEP);
        said.size += (size_t)CM_MAX(got, 0);
    }
    child->output = (cm_file){.bytes = cm_buf_str(&said)};
    child->status = -1;
    waitpid(pid, &child->status, 0);
}

bool cm_subprocess_run(cm_subprocess *child, char *const *words, int input, cm_error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return cm_fail_errno(err, "cannot start a converter");
    pid_t pid;
    int fault = spawn(child, words, input, ends[1], &pid);
    close(ends[1]);
    if (!fault)
        await(child, pid, ends[0]);
    close(ends[0]);
    return !fault || cm_fail(err, CM_UNAVAILABLE, "cannot start a converter: %s", strerror(fault));
}

bool cm_read_refusal(cm_str line, cm_error *err) {
    if (!cm_str_eat(&line, "{\"error\":"))
        return false;
    line = cm_str_trim(line);
    line.size = cm_str_holds(line, ",\"source\":") ? cm_str_find(line, ",\"source\":")
                                                   : line.size - cm_str_ends(line, "}");
    CM_AUTO(cm_json) json = cm_json_create();
    CM_SCOPED(cm_arena) arena = {0};
    cm_str name = {0}, message = {0}, no_answer = {0};
    const cm_json_field fields[] = {
        {"code", &name}, {"message", &message}, {"no_answer", &no_answer}, {0}};
    if (!cm_json_read_fields(json, line, &arena, fields, err))
        return false;
    cm_code code = CM_USAGE; // One that we do not know ends as CM_MALFORMED.
    while (code > CM_MALFORMED && !cm_str_is(name, cm_code_name(code)))
        code--;
    cm_error_set(err, code, "%.*s", (int)message.size, message.size ? message.data : "");
    err->no_response = no_answer.size > 0;
    return true;
}
