#include "symbols/source_bundle.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include "base/json_out.h"
#include "convert/archive.h"
#include "model/crash.h"
#include "store/sources.h"

enum { MOST_FILES = 100000, LARGEST_SOURCE = 16 << 20 };

typedef struct {
    cm_arena arena;
    CM_VEC(cm_tag) files; // Each is a name and a text.
    json_t *manifest;
} bundle;

static void bundle_deinit(bundle *self) {
    json_decref(self->manifest);
    free(self->files.items);
    cm_arena_deinit(&self->arena);
}

static bool wants_any(cm_str head) {
    (void)head;
    return true;
}

static void take_member(const char *name, cm_str bytes, void *context) {
    bundle *self = context;
    if (!self->manifest && strcmp(name, "manifest.json") == 0)
        self->manifest = json_loadb(bytes.data, bytes.size, 0, NULL);
    else if (self->files.count <= MOST_FILES)
        CM_VEC_PUSH(&self->files, (cm_tag){cm_arena_copy(&self->arena, cm_str_of(name)),
                                           cm_arena_copy(&self->arena, bytes)});
}

static bool check(const bundle *self, cm_debug_id *image, cm_error *err) {
    if (self->files.count > MOST_FILES)
        return cm_fail(err, CM_TOO_LARGE, "the source bundle has more than %d files", MOST_FILES);
    for (size_t i = 0; i < self->files.count; i++) {
        cm_str name = self->files.items[i].key;
        if (cm_str_starts(name, "/") || cm_str_starts(name, "../") || cm_str_holds(name, "/../"))
            return cm_fail(err, CM_MALFORMED, "the path '%.200s' leads out of the source bundle",
                           name.data);
    }
    cm_id id;
    return (cm_id_parse(cm_json_member_text(self->manifest, "debug_id"), &id) &&
            cm_debug_id_from_id(&id, image)) ||
           cm_fail(err, CM_MALFORMED, "the source bundle has no manifest.json with a debug_id");
}

bool cm_source_bundle_add(cm_store *store, cm_str bytes, size_t *room, cm_debug_id *image,
                          uint32_t *count, cm_error *err) {
    CM_SCOPED(bundle) self = {0};
    if (!cm_archive_read(bytes, wants_any, *room, take_member, &self, err) ||
        !check(&self, image, err))
        return false;
    const json_t *listed = json_object_get(self.manifest, "files");
    for (const cm_tag *file = self.files.items; file < self.files.items + self.files.count;
         file++) {
        cm_str path = cm_json_member_text(json_object_get(listed, file->key.data), "path");
        if (path.size && store && !cm_store_add_source(store, image, path, file->value, err))
            return false;
        *count += path.size > 0;
        *room -= CM_MIN(file->value.size, *room);
    }
    return true;
}

static la_ssize_t append(struct archive *zip, void *out, const void *bytes, size_t size) {
    (void)zip;
    cm_buf_add_bytes(out, bytes, size);
    return (la_ssize_t)size;
}

static void add_member(struct archive *zip, const char *name, cm_str bytes) {
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, (la_int64_t)bytes.size);
    archive_write_header(zip, entry);
    archive_write_data(zip, bytes.data, bytes.size);
    archive_entry_free(entry);
}

static bool load_source(const char *path, cm_file *file) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
           status.st_size <= LARGEST_SOURCE && cm_file_load(file, path, &(cm_error){0});
}

bool cm_source_bundle_collect(cm_str mapping, cm_buf *out, cm_error *err) {
    CM_AUTO(cm_symmap) map = cm_symmap_create(mapping, err);
    if (!map)
        return false;
    cm_buf_add_bytes(out, "SYSB\2\0\0", 8);
    struct archive *zip = archive_write_new();
    archive_write_set_format_zip(zip);
    archive_write_set_bytes_per_block(zip, 0);
    archive_write_open(zip, out, NULL, append, NULL);
    json_t *listed = json_object();
    cm_str path;
    for (uint32_t number = 1; cm_symmap_get_file(map, number, &path); number++) {
        CM_SCOPED(cm_file) file = {0};
        if (!load_source(path.data, &file))
            continue;
        char name[32];
        snprintf(name, sizeof name, "files/%u", number);
        add_member(zip, name, file.bytes);
        json_object_set_new(listed, name,
                            json_pack("{ss so}", "type", "source", "path", cm_json_string(path)));
    }
    CM_SCOPED(cm_buf) manifest = {0};
    const cm_id id = cm_debug_id_dashed(&cm_symmap_get_info(map)->debug_id);
    cm_json_append(&manifest, json_pack("{so ss}", "files", listed, "debug_id", id.hex));
    add_member(zip, "manifest.json", cm_buf_str(&manifest));
    return archive_write_free(zip) == ARCHIVE_OK ||
           cm_fail(err, CM_UNAVAILABLE, "cannot pack the sources");
}
