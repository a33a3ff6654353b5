#include "store/sources.h"

#include "store/state.h"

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
    return cm_store_key_of("sources", cm_hash_to_hex(cm_hash_str(cm_buf_str(&name))).text);
}

bool cm_store_add_source(cm_store *store, const cm_debug_id *image, cm_str path, cm_str text,
                         cm_error *err) {
    return cm_store_prepare(store, err) &&
           store->backend->write(store->backend, key_of(image, path).text, text, err);
}

bool cm_store_remove_source(cm_store *store, const cm_debug_id *image, cm_str path,
                            const cm_string_set *listed, cm_error *err) {
    cm_store_key key = key_of(image, path);
    return !cm_string_set_find(listed, cm_str_of(key.text), &(uint32_t){0}) ||
           cm_backend_remove_if_there(store->backend, key.text, err);
}

bool cm_store_load_source(cm_store *store, const cm_debug_id *image, cm_str path, cm_file *text,
                          cm_error *err) {
    return cm_backend_load(store->backend, key_of(image, path).text, text, err);
}
