#include "symbols/source_bundle.h"

#include "base/json_out.h"
#include "convert/archive.h"
#include "model/crash.h"
#include "store/sources.h"

enum { MOST_BYTES = 256 << 20, MOST_FILES = 100000 };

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

bool cm_source_bundle_add(cm_store *store, cm_str bytes, cm_debug_id *image, uint32_t *count,
                          cm_error *err) {
    CM_SCOPED(bundle) self = {0};
    if (!cm_archive_read(bytes, wants_any, MOST_BYTES, take_member, &self, err) ||
        !check(&self, image, err))
        return false;
    const json_t *listed = json_object_get(self.manifest, "files");
    for (const cm_tag *file = self.files.items; file < self.files.items + self.files.count;
         file++) {
        cm_str path = cm_json_member_text(json_object_get(listed, file->key.data), "path");
        if (path.size && store && !cm_store_add_source(store, image, path, file->value, err))
            return false;
        *count += path.size > 0;
    }
    return true;
}
