#include "store/sources.h"

#include <stdio.h>

#include "store/state.h"

static cm_store_key folder_of(const cm_debug_id *image) {
    return cm_store_key_of("sources", image->hex);
}

// Tools differ in the slashes and the dots that they leave in a path.
static cm_store_key key_of(const cm_debug_id *image, cm_str path) {
    CM_SCOPED(cm_buf) name = {0};
    cm_buf_add(&name, image->hex);
    while (path.size) {
        cm_str part = cm_str_head(path, CM_MIN(cm_str_find(path, "/"), cm_str_find(path, "\\")));
        path = cm_str_skip(path, part.size + 1);
        if (cm_str_is(part, "..")) {
            name.size = cm_str_find_last(cm_buf_str(&name), "/");
        } else if (part.size && !cm_str_is(part, ".")) {
            cm_buf_add_char(&name, '/');
            cm_buf_add_str(&name, part);
        }
    }
    cm_store_key key;
    snprintf(key.text, sizeof key.text, "%.250s/%s", folder_of(image).text,
             cm_hash_to_hex(cm_hash_str(cm_buf_str(&name))).text);
    return key;
}

bool cm_store_add_source(cm_store *store, const cm_debug_id *image, cm_str path, cm_str text,
                         cm_error *err) {
    return cm_store_prepare(store, err) &&
           store->backend->write(store->backend, key_of(image, path).text, text, err);
}

static bool remove_key(const char *key, void *backend, cm_error *err) {
    return cm_backend_remove_if_there(backend, key, err);
}

bool cm_store_remove_sources(cm_store *store, const cm_debug_id *image, cm_error *err) {
    cm_backend *backend = store->backend;
    return backend->list(backend, folder_of(image).text, remove_key, backend, err);
}

static bool stop_at_first(const char *key, void *has_any, cm_error *err) {
    (void)key;
    (void)err;
    *(bool *)has_any = true;
    return false;
}

bool cm_store_has_sources(cm_store *store, const cm_debug_id *image) {
    bool has_any = false;
    cm_backend *backend = store->backend;
    backend->list(backend, folder_of(image).text, stop_at_first, &has_any, &(cm_error){0});
    return has_any;
}

bool cm_store_load_source(cm_store *store, const cm_debug_id *image, cm_str path, cm_file *text,
                          cm_error *err) {
    return cm_backend_load(store->backend, key_of(image, path).text, text, err);
}
