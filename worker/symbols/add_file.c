#include "symbols/add_file.h"

#include <stdio.h>

#include "convert/archive.h"
#include "symbols/source_bundle.h"

enum { DEEPEST_ARCHIVE = 3 };

typedef struct {
    cm_add_target target;
    cm_add_sink sink;
    void *context;
    const char *path; // Of the outermost file.
    cm_buf member;
    int depth;
    size_t report_count;
    size_t source_room; // The bundles of an archive share it.
    cm_record images;   // Of the file being converted.
    bool is_complete;
} file_addition;

static void pass_on(file_addition *self, cm_add_report *report) {
    snprintf(report->member, sizeof report->member, "%s", cm_buf_cstr(&self->member));
    self->report_count++;
    self->sink(report, self->context);
}

static bool add_sources(file_addition *self, cm_str bytes, size_t *room, cm_error *err) {
    cm_add_report report = {.entry.size = bytes.size, .is_source_bundle = true};
    cm_add_target to = self->target;
    if (!cm_source_bundle_add(to.store, bytes, room, &report.entry.info.debug_id,
                              &report.source_count, err) ||
        (to.client && !cm_upload_client_send(to.client, bytes, &report.entry, &report.change, err)))
        return false;
    pass_on(self, &report);
    return true;
}

static bool add_image(const cm_converted *converted, void *context, cm_error *err) {
    file_addition *self = context;
    cm_add_report report = {.entry.info = *converted->info};
    cm_add_target to = self->target;
    cm_str mapping = converted->mapping;
    if (to.client ? !cm_upload_client_send(to.client, mapping, &report.entry, &report.change, err)
                  : !cm_store_add(to.store, mapping, &report.entry, &report.change, err))
        return false;
    cm_symmap_info_copy(report.notes, sizeof report.notes, converted->notes);
    self->is_complete &= !converted->notes.size;
    CM_VEC_PUSH(&self->images, report.entry);
    pass_on(self, &report);
    if (!to.takes_sources || converted->info->detail < CM_DETAIL_LINES)
        return true;
    CM_SCOPED(cm_buf) bundle = {0};
    return cm_source_bundle_collect(mapping, &bundle, err) &&
           add_sources(self, cm_buf_str(&bundle), &(size_t){CM_MOST_SOURCE_BYTES}, err);
}

static bool convert(file_addition *self, const cm_debug_file *file, cm_error *err) {
    if (cm_source_bundle_probe(file->bytes))
        return add_sources(self, file->bytes, &self->source_room, err);
    cm_store *store = self->target.store;
    if (!store)
        return cm_convert(file, add_image, self, err);
    cm_hash input = cm_hash_str(file->bytes);
    self->images.count = 0;
    if (!self->target.takes_sources &&
        cm_store_recall_input(store, input, CM_CONVERTER_VERSION, &self->images)) {
        for (size_t i = 0; i < self->images.count; i++)
            pass_on(self,
                    &(cm_add_report){.entry = self->images.items[i], .change = CM_STORE_UNCHANGED});
        return true;
    }
    self->images.count = 0;
    self->is_complete = true;
    if (!cm_convert(file, add_image, self, err))
        return false;
    // A file that lacks something is converted each time, because the rest may have arrived.
    return !self->is_complete || cm_store_remember_input(store, input, &self->images, err);
}

static void take_file(file_addition *self, const cm_debug_file *file);

static void take_member(const char *name, cm_str bytes, void *context) {
    file_addition *self = context;
    size_t outer_size = self->member.size;
    cm_buf_printf(&self->member, "%s%s", outer_size && *name ? "!" : "", name);
    // A compressed file has one member with no name, which is called as the file is.
    cm_str outer = self->member.size ? cm_buf_str(&self->member) : cm_str_of(self->path);
    const char *dot = *name ? NULL : memrchr(outer.data, '.', outer.size);
    char *path =
        cm_format("%.*s", (int)(dot ? (size_t)(dot - outer.data) : outer.size), outer.data);
    self->depth++;
    take_file(self, &(cm_debug_file){.bytes = bytes, .path = path});
    self->depth--;
    self->member.size = outer_size;
    free(path);
}

bool cm_add_probe(cm_str head) {
    return cm_convert_probe(head) || cm_archive_probe(head) || cm_source_bundle_probe(head);
}

static void take_file(file_addition *self, const cm_debug_file *file) {
    cm_add_report report = {0};
    cm_error *err = &report.fault;
    bool is_archive = self->depth < DEEPEST_ARCHIVE && cm_archive_probe(file->bytes);
    bool ok = is_archive
                  ? cm_archive_read(file->bytes, cm_add_probe, SIZE_MAX, take_member, self, err)
                  : convert(self, file, err);
    if (ok && !self->report_count)
        ok = cm_fail(err, CM_UNSUPPORTED, "it holds no debug file");
    if (!ok && (err->code != CM_UNSUPPORTED || self->depth == 0))
        pass_on(self, &report);
}

void cm_add_file(cm_add_target target, const cm_debug_file *file, cm_add_sink sink, void *context) {
    file_addition self = {.target = target,
                          .sink = sink,
                          .context = context,
                          .path = file->path,
                          .source_room = CM_MOST_SOURCE_BYTES};
    take_file(&self, file);
    cm_buf_deinit(&self.member);
    cm_record_deinit(&self.images);
}
