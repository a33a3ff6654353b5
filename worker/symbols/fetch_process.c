#include "symbols/fetch_process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "cli/stop.h"

typedef CM_VEC(char *) variables;

static void set_text(variables *all, const char *name, cm_str value) {
    CM_VEC_PUSH(all, cm_format("CRASHMILL_%s=%.*s", name, (int)CM_MIN(value.size, 8192),
                               value.size ? value.data : ""));
}

static void set_number(variables *all, const char *name, uint64_t value) {
    CM_VEC_PUSH(all, cm_format("CRASHMILL_%s=%" PRIu64, name, value));
}

// Settings go by way of variables, because other users can read a command line.
static variables environment_for(const char *store, const cm_sources *sources, size_t source,
                                 const cm_image *image) {
    variables all = {0};
    for (char **each = environ; *each; each++)
        if (!cm_str_starts(cm_str_of(*each), "CRASHMILL_"))
            CM_VEC_PUSH(&all, cm_strdup(*each));
    set_text(&all, "STORE", cm_str_of(store));
    set_text(&all, "SOURCE", cm_str_of(sources->texts.items[source]));
    set_text(&all, "NAME", image->name);
    set_text(&all, "DEBUG_FILE", cm_str_base_name(image->debug_file));
    set_text(&all, "CODE_ID", image->code_id);
    set_number(&all, "SOURCE_TIMEOUT", (uint64_t)sources->download.stall_seconds);
    set_number(&all, "SOURCE_MAX_SIZE", sources->download.most_bytes >> 20);
    set_number(&all, "CONVERT_MEMORY", sources->conversion.memory_mib);
    set_number(&all, "CONVERT_TIMEOUT", sources->conversion.seconds);
    CM_VEC_PUSH(&all, NULL);
    return all;
}

static int spawn(char *const *environment, cm_str id, int output, pid_t *pid) {
    char *id_text = cm_format("%.*s", (int)id.size, id.data);
    char *const words[] = {"crashmill", "symbols", "fetch", "--json", "--", id_text, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int fault = posix_spawn(pid, "/proc/self/exe", &actions, NULL, words, environment);
    posix_spawn_file_actions_destroy(&actions);
    free(id_text);
    return fault;
}

// The line is {"error":{"code":…,"message":…},"source":…}.
static bool read_refusal(cm_str line, cm_error *err) {
    CM_AUTO(cm_json) json = cm_json_create();
    CM_SCOPED(cm_arena) arena = {0};
    cm_str code = {0}, message = {0}, no_answer = {0};
    cm_str_eat(&line, "{\"error\":");
    line.size = cm_str_find(line, ",\"source\":");
    if (!cm_json_read_fields(
            json, line, &arena,
            (cm_json_field[]){
                {"code", &code}, {"message", &message}, {"no_answer", &no_answer}, {0}},
            err))
        return false;
    cm_error_set(err,
                 cm_str_is(code, cm_code_name(CM_NOT_FOUND))     ? CM_NOT_FOUND
                 : cm_str_is(code, cm_code_name(CM_UNAVAILABLE)) ? CM_UNAVAILABLE
                                                                 : CM_MALFORMED,
                 "%.*s", (int)message.size, message.size ? message.data : "");
    err->is_silence = no_answer.size > 0;
    return true;
}

static bool await(pid_t pid, int output, const cm_limits *limits, cm_error *err) {
    while (poll(&(struct pollfd){output, POLLIN, 0}, 1, 100) <= 0)
        if (cm_stop_is_requested())
            kill(pid, SIGKILL);
    CM_SCOPED(cm_file) said = {0};
    cm_file_load_fd(&said, output, "the download", err);
    int status = -1;
    waitpid(pid, &status, 0);
    if (status == 0 || (said.bytes.size && read_refusal(said.bytes, err)))
        return status == 0;
    (void)cm_limits_check_status(limits, status, err);
    if (cm_stop_is_requested() || (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM))
        err->code = CM_UNAVAILABLE;
    return false;
}

bool cm_run_fetch_process(const char *store, const cm_sources *sources, size_t source,
                          const cm_image *image, cm_error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return cm_fail_errno(err, "cannot start a download");
    variables environment = environment_for(store, sources, source, image);
    pid_t pid;
    int fault = spawn(environment.items, image->id, ends[1], &pid);
    close(ends[1]);
    for (size_t i = 0; i < environment.count; i++)
        free(environment.items[i]);
    free((void *)environment.items);
    bool ok = fault ? cm_fail(err, CM_UNAVAILABLE, "cannot start a download: %s", strerror(fault))
                    : await(pid, ends[0], &sources->conversion, err);
    close(ends[0]);
    return ok;
}
