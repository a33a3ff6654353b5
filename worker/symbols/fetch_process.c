#include "symbols/fetch_process.h"

#include <signal.h>
#include <sys/wait.h>

#include "process/stop.h"
#include "process/subprocess.h"

static bool check_outcome(const cm_subprocess *child, const cm_limits *limits, cm_error *err) {
    if (child->status == 0)
        return true;
    if (cm_read_refusal(child->output.bytes, err)) {
        if (err->code != CM_NOT_FOUND && err->code != CM_UNAVAILABLE && err->code != CM_TOO_LARGE)
            err->code = CM_MALFORMED;
        return false;
    }
    (void)cm_limits_check_status(limits, child->status, err);
    if (cm_stop_is_requested(cm_process_stop()) ||
        (WIFSIGNALED(child->status) && WTERMSIG(child->status) == SIGALRM))
        err->code = CM_UNAVAILABLE;
    return false;
}

bool cm_run_fetch_process(const char *store, const cm_sources *sources, size_t source,
                          const cm_image *image, cm_error *err) {
    CM_SCOPED(cm_subprocess) child = {0};
    cm_subprocess_set(&child, "STORE", cm_str_of(store));
    cm_subprocess_set(&child, "SOURCE", cm_str_of(sources->texts.items[source]));
    cm_subprocess_set(&child, "NAME", image->name);
    cm_subprocess_set(&child, "DEBUG_FILE", cm_str_base_name(image->debug_file));
    cm_subprocess_set(&child, "CODE_ID", image->code_id);
    if (sources->download.stall_seconds)
        cm_subprocess_set_number(&child, "SOURCE_TIMEOUT",
                                 (uint64_t)sources->download.stall_seconds);
    cm_subprocess_set_number(&child, "SOURCE_MAX_SIZE", sources->download.most_bytes >> 20);
    cm_subprocess_set_number(&child, "UNWIND", image->wants_unwind);
    cm_subprocess_set_limits(&child, &sources->conversion);
    CM_SCOPED(cm_buf) id = {0};
    cm_buf_add_str(&id, image->id);
    char *const words[] = {
        "crashmill", "symbols", "fetch", "--json", "--", (char *)cm_buf_cstr(&id), NULL};
    return cm_subprocess_run(&child, words, -1, err) &&
           check_outcome(&child, &sources->conversion, err);
}
