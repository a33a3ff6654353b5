#include "symbols/converter.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/refusal.h"

enum { LONGEST_VALUE = 8192 };

void cm_converter_apply_limits(const cm_converter_config *config) {
#ifndef CM_SANITIZE // ASan reserves terabytes.
    setrlimit(RLIMIT_DATA, &(struct rlimit){config->memory_mib << 20, config->memory_mib << 20});
#endif
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGALRM, SIG_DFL);
    alarm((unsigned)config->seconds);
}

static int signal_of(const cm_child *child) {
    return WIFSIGNALED(child->status) ? WTERMSIG(child->status) : 0;
}

bool cm_converter_check(const cm_converter_config *config, const cm_child *child, cm_error *err) {
    int signal_number = signal_of(child);
    if (child->status == 0)
        return true;
    if (child->was_stopped)
        return cm_fail(err, CM_UNAVAILABLE, "converting was stopped");
    if (signal_number == SIGALRM)
        return cm_fail(err, CM_TOO_LARGE,
                       "converting took longer than --convert-timeout, %" PRIu64 " s",
                       config->seconds);
    if (signal_number == SIGABRT || signal_number == SIGKILL)
        return cm_fail(err, CM_TOO_LARGE,
                       "converting ran out of memory; --convert-memory is %" PRIu64 " MiB",
                       config->memory_mib);
    return cm_fail(err, CM_MALFORMED, "the converter crashed (%s); the file may be damaged",
                   signal_number ? strsignal(signal_number) : "it gave up");
}

// A flag of the child's, with a text or a number. With neither it has its default. It goes as a
// variable, because other users can read a command line.
typedef struct {
    const char *name;
    cm_str text;
    uint64_t number;
} setting;

static void add_settings(const setting *settings, cm_arena *arena, cm_texts *environment) {
    for (; settings->name; settings++) {
        CM_SCOPED(cm_buf) variable = {0};
        cm_buf_printf(&variable, "CRASHMILL_%s=", settings->name);
        cm_buf_add_str(&variable, cm_str_head(settings->text, LONGEST_VALUE));
        if (settings->number)
            cm_buf_add_decimal(&variable, settings->number);
        CM_VEC_PUSH(environment, cm_arena_copy(arena, cm_buf_str(&variable)).data);
    }
}

static bool run(const cm_converter_config *config, char *const *words, const setting *settings,
                int input, const cm_stop *stop, cm_child *child, cm_error *err) {
    const setting shared[] = {{"STORE", .text = cm_str_of(config->store)},
                              // It has never seen the store, which may go away as it starts.
                              {"EXISTING_STORE", .number = 1},
                              {"CONVERT_MEMORY", .number = config->memory_mib},
                              {"CONVERT_TIMEOUT", .number = config->seconds},
                              {0}};
    CM_SCOPED(cm_arena) arena = {0};
    cm_texts environment = cm_inherited_environment();
    add_settings(shared, &arena, &environment);
    add_settings(settings, &arena, &environment);
    CM_VEC_PUSH(&environment, NULL);
    bool is_started = cm_child_spawn(child, words, (char *const *)environment.items, input, err);
    free((void *)environment.items);
    if (is_started)
        cm_child_wait_any(child, 1, stop);
    return is_started;
}

bool cm_converter_add(const cm_converter_config *config, int fd, cm_str name, const cm_stop *stop,
                      cm_child *child, cm_error *err) {
    char *const words[] = {"crashmill", "symbols", "add", "--json", "-", NULL};
    lseek(fd, 0, SEEK_SET);
    return run(config, words, (setting[]){{"NAME", .text = name}, {0}}, fd, stop, child, err);
}

static bool check_fetch(const cm_converter_config *config, const cm_child *child, cm_error *err) {
    if (cm_converter_check(config, child, err))
        return true;
    if (cm_refusal_read(cm_buf_str(&child->output), err)) {
        if (err->code != CM_NOT_FOUND && err->code != CM_UNAVAILABLE && err->code != CM_TOO_LARGE)
            err->code = CM_MALFORMED;
    } else if (signal_of(child) == SIGALRM) { // The server may have been the slow one.
        err->code = CM_UNAVAILABLE;
    }
    return false;
}

bool cm_converter_fetch(const cm_sources *sources, size_t source, const cm_image *image,
                        const cm_stop *stop, cm_error *err) {
    const setting settings[] = {
        {"SOURCE", .text = cm_str_of(sources->texts.items[source])},
        {"SOURCE_TIMEOUT", .number = (uint64_t)sources->download.stall_seconds},
        {"SOURCE_MAX_SIZE", .number = sources->download.most_bytes >> 20},
        {"NAME", .text = image->name},
        {"DEBUG_FILE", .text = cm_str_base_name(image->debug_file)},
        {"CODE_ID", .text = image->code_id},
        {"UNWIND", .number = image->wants_unwind},
        {0},
    };
    CM_SCOPED(cm_arena) arena = {0};
    char *id = (char *)cm_arena_copy(&arena, image->id).data;
    char *const words[] = {"crashmill", "symbols", "fetch", "--json", "--", id, NULL};
    CM_SCOPED(cm_child) child = {0};
    return run(&sources->converter, words, settings, -1, stop, &child, err) &&
           check_fetch(&sources->converter, &child, err);
}
