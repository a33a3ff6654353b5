#include "cli/inputs.h"

#include <elf.h>
#include <unistd.h>

#include "base/file.h"
#include "base/inflate.h"
#include "base/log.h"
#include "cli/command.h"
#include "report/dump/dump.h"
#include "report/split.h"

// systemd keeps core files compressed, and most are past the limit on reports until they are
// trimmed.
static bool unpack_core(cm_str *bytes, cm_arena *arena, cm_error *err) {
    const size_t first_page = 4096, largest_core = (size_t)8 << 30;
    CM_SCOPED(cm_buf) whole = {0};
    if (!cm_inflate_probe(*bytes) || cm_inflate(*bytes, first_page, &whole, err) ||
        !cm_str_starts(cm_buf_str(&whole), ELFMAG))
        return true;
    whole.size = 0;
    if (!cm_inflate(*bytes, largest_core, &whole, err))
        return false;
    cm_str trimmed = cm_core_trim(cm_buf_str(&whole), arena);
    if (trimmed.size <= CM_MAX_REPORT_BYTES)
        *bytes = trimmed.data == whole.data ? cm_arena_copy(arena, trimmed) : trimmed;
    return true;
}

static bool read_input(const char *path, bool as_json, cm_input_sink sink, void *context) {
    CM_SCOPED(cm_file) file = {0};
    CM_SCOPED(cm_arena) arena = {0};
    cm_splitter splitter;
    cm_error err;
    bool ok = strcmp(path, "-") == 0 ? cm_file_load_fd(&file, STDIN_FILENO, path, &err)
                                     : cm_file_load(&file, path, &err);
    cm_str bytes = file.bytes;
    if (!ok || !unpack_core(&bytes, &arena, &err) ||
        !cm_splitter_init(&splitter, bytes, &arena, &err)) {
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
