#include "symbols/add.h"

#include <unistd.h>

#include "symbols/find_files.h"

typedef struct {
    const cm_add_config *config;
    cm_add_target target; // Only children use it, so that they share no connection.
    const char *path;     // For the child that is being started.
} addition;

static void write_report(const cm_add_report *report, void *output) {
    if (!cm_file_write_all(*(int *)output, (cm_str){(const char *)report, sizeof *report}))
        _exit(1);
}

static void add_in_child(void *context, int output) {
    const addition *self = context;
    cm_converter_apply_limits(&self->config->converter);
    cm_file file = {0};
    cm_add_report report = {0};
    bool is_local = strcmp(self->path, "-") != 0;
    bool is_loaded = is_local ? cm_file_load(&file, self->path, &report.fault)
                              : cm_file_load_fd(&file, STDIN_FILENO, self->path, &report.fault);
    const cm_debug_file input = {.bytes = file.bytes,
                                 .path = is_local ? self->path : self->config->stdin_name,
                                 .is_local = is_local};
    if (is_loaded)
        cm_add_file(self->target, &input, write_report, &output);
    else
        write_report(&report, &output);
}

// If the child cannot be started, the cause stands in its output.
static bool start_child(addition *self, const char *path, cm_child *child) {
    cm_add_report report = {0};
    self->path = path;
    if (cm_child_fork(child, add_in_child, self, &report.fault))
        return true;
    cm_buf_add_bytes(&child->output, &report, sizeof report);
    return false;
}

static void pass_on(const cm_add_config *config, const cm_found_file *file,
                    const cm_add_report *report) {
    if (report->fault.code == CM_UNSUPPORTED && !file->is_named)
        return;
    const char *path = strcmp(file->path, "-") == 0 ? config->stdin_name : file->path;
    char *source = cm_format("%s%s%s", path, *report->member ? "!" : "", report->member);
    config->report(source, report, config->context);
    free(source);
}

static void pass_on_output(const cm_add_config *config, const cm_found_file *file,
                           cm_child *child) {
    cm_add_report report = {0};
    for (size_t at = 0; at + sizeof report <= child->output.size; at += sizeof report) {
        memcpy(&report, child->output.data + at, sizeof report);
        pass_on(config, file, &report);
    }
    cm_add_report ending = {0};
    if (!cm_converter_check(&config->converter, child, &ending.fault))
        pass_on(config, file, &ending);
    cm_child_deinit(child);
}

static void add_files(addition *self, const cm_found_files *files) {
    const cm_add_config *config = self->config;
    cm_child *children = cm_alloc(files->count, sizeof *children);
    double bytes = 0, bytes_done = 0;
    for (size_t i = 0; i < files->count; i++)
        bytes += (double)files->items[i].size;
    for (size_t started = 0, running = 0, reported = 0; reported < files->count;) {
        for (; started < files->count && running < config->jobs; started++)
            running += start_child(self, files->items[started].path, &children[started]);
        config->progress(started - running, files->count, bytes_done / CM_MAX(bytes, 1),
                         config->context);
        if (running) {
            size_t ended =
                reported + cm_child_wait_any(children + reported, started - reported, NULL);
            bytes_done += (double)files->items[ended].size;
            running--;
        }
        for (; reported < started && !children[reported].pid; reported++)
            pass_on_output(config, &files->items[reported], &children[reported]);
    }
    free(children);
}

bool cm_symbols_add(const cm_add_config *config, const cm_texts *paths, cm_error *err) {
    const char *location = config->converter.store, *token = config->upload_token;
    bool is_upload = token && cm_upload_client_takes(location);
    CM_AUTO(cm_upload_client)
    client = is_upload ? cm_upload_client_create(location, token, err) : NULL;
    CM_AUTO(cm_store) store = is_upload ? NULL : cm_store_create(location, err);
    if (!store && !client)
        return false;
    if (store && config->converter.needs_existing_store)
        cm_store_must_exist(store);
    CM_SCOPED(cm_found_files) files = cm_find_files(paths, location);
    add_files(&(addition){config, .target = {store, client, config->keeps_sources}}, &files);
    return true;
}
