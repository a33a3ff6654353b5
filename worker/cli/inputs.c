#include "cli/inputs.h"

#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "cli/command.h"
#include "report/split.h"

static bool read_input(const char *path, bool as_json, cm_input_sink sink, void *context) {
    CM_SCOPED(cm_file) file = {0};
    CM_SCOPED(cm_arena) arena = {0};
    cm_splitter splitter;
    cm_error err;
    bool ok = strcmp(path, "-") == 0 ? cm_file_load_fd(&file, STDIN_FILENO, path, &err)
                                     : cm_file_load(&file, path, &err);
    if (!ok || !cm_splitter_init(&splitter, file.bytes, &arena, &err)) {
        cm_print_refusal(path, 0, &err, as_json);
        return false;
    }
    if (splitter.title.size)
        cm_log(CM_LOG_WARNING, "%s: skipped as a title: %.*s", path, CM_STR_ARG(splitter.title));
    cm_input_batch batch = {.source = path};
    for (cm_split_step step = CM_SPLIT_REPORT; step != CM_SPLIT_END;) {
        step = cm_splitter_next(&splitter, &batch.reports[batch.count], &err);
        bool is_alone = splitter.line == 1 && !cm_str_trim(splitter.rest).size;
        if (step == CM_SPLIT_REPORT)
            batch.lines[batch.count++] = is_alone ? 0 : splitter.line;
        if (batch.count && (step != CM_SPLIT_REPORT || batch.count == CM_INPUT_BATCH)) {
            ok &= sink(&batch, context);
            batch.count = 0;
        }
        if (step == CM_SPLIT_FAULT) {
            cm_print_refusal(path, 0, &err, as_json);
            ok = false;
        }
    }
    return ok;
}

bool cm_read_inputs(const cm_texts *paths, bool as_json, cm_input_sink sink, void *context) {
    bool ok = true;
    for (size_t i = 0; i < paths->count; i++)
        ok &= read_input(paths->items[i], as_json, sink, context);
    return ok;
}
