#include "symbols/upload.h"

#include <stdio.h>

#include "convert/archive.h"

enum { DEEPEST_ARCHIVE = 3 };

typedef struct {
    cm_upload_target target;
    cm_upload_sink sink;
    void *context;
    const cm_debug_file *outermost;
    cm_buf member;
    int depth;
    size_t report_count;
    cm_record images; // Of the file being converted.
    bool is_complete;
} upload;

const char *cm_upload_change_name(cm_store_change change) {
    static const char *const names[] = {"added", "replaced", "unchanged", "kept_better"};
    return names[change];
}

static void pass_on(upload *job, cm_upload_report *report) {
    snprintf(report->member, sizeof report->member, "%s", cm_buf_cstr(&job->member));
    job->report_count++;
    job->sink(report, job->context);
}

static bool add_image(const cm_converted *converted, void *context, cm_error *err) {
    upload *job = context;
    cm_upload_report report = {.entry.info = *converted->info};
    if (job->target.server ? !cm_uploader_send(job->target.server, converted->mapping,
                                               &report.entry, &report.change, err)
                           : !cm_store_add(job->target.store, converted->mapping, &report.entry,
                                           &report.change, err))
        return false;
    cm_symmap_info_copy(report.notes, sizeof report.notes, converted->notes);
    job->is_complete &= !converted->notes.size;
    CM_VEC_PUSH(&job->images, report.entry);
    pass_on(job, &report);
    return true;
}

static bool convert(upload *job, const cm_debug_file *file, cm_error *err) {
    cm_store *store = job->target.store;
    if (!store)
        return cm_convert(file, add_image, job, err);
    cm_hash input = cm_hash_str(file->bytes);
    job->images.count = 0;
    if (cm_store_recall_input(store, input, CM_CONVERTER_VERSION, &job->images)) {
        for (size_t i = 0; i < job->images.count; i++)
            pass_on(job, &(cm_upload_report){.entry = job->images.items[i],
                                             .change = CM_STORE_UNCHANGED});
        return true;
    }
    job->images.count = 0;
    job->is_complete = true;
    // A file that lacks something is converted each time, because the rest may have arrived.
    return cm_convert(file, add_image, job, err) &&
           (!job->is_complete || cm_store_remember_input(store, input, &job->images, err));
}

static void take_file(upload *job, const cm_debug_file *file);

static void take_member(const char *name, cm_str bytes, void *context) {
    upload *job = context;
    size_t outer_size = job->member.size;
    cm_buf_printf(&job->member, "%s%s", outer_size && *name ? "!" : "", name);
    // A compressed file has one member with no name, which is called as the file is.
    cm_str outer = job->member.size ? cm_buf_str(&job->member) : cm_str_of(job->outermost->path);
    const char *dot = *name ? NULL : memrchr(outer.data, '.', outer.size);
    char *path =
        cm_format("%.*s", (int)(dot ? (size_t)(dot - outer.data) : outer.size), outer.data);
    job->depth++;
    take_file(job, &(cm_debug_file){.bytes = bytes,
                                    .path = path,
                                    .fetch = job->outermost->fetch,
                                    .fetch_context = job->outermost->fetch_context});
    job->depth--;
    job->member.size = outer_size;
    free(path);
}

bool cm_upload_probe(cm_str head) { return cm_convert_probe(head) || cm_archive_probe(head); }

static void take_file(upload *job, const cm_debug_file *file) {
    cm_upload_report report = {0};
    cm_error err;
    bool is_archive = job->depth < DEEPEST_ARCHIVE && cm_archive_probe(file->bytes);
    bool ok = is_archive ? cm_archive_read(file->bytes, cm_upload_probe, take_member, job, &err)
                         : convert(job, file, &err);
    if (ok && !job->report_count)
        ok = cm_fail(&err, CM_UNSUPPORTED, "it holds no debug file");
    if (!ok && (err.code != CM_UNSUPPORTED || job->depth == 0)) {
        report.fault = err;
        pass_on(job, &report);
    }
}

void cm_upload(cm_upload_target target, const cm_debug_file *file, cm_upload_sink sink,
               void *context) {
    upload job = {.target = target, .sink = sink, .context = context, .outermost = file};
    take_file(&job, file);
    cm_buf_deinit(&job.member);
    cm_record_deinit(&job.images);
}
