#include "store/share_layout.h"

#include "store/state.h"
#include "symmap/writer.h"

static bool improve(cm_str bytes, const cm_symmap *map, const cm_symmap *other,
                    cm_store_entry *entry, cm_buf *out) {
    cm_layout layout = *cm_symmap_get_layout(map);
    if (!cm_layout_improve(&layout, cm_symmap_get_layout(other)))
        return false;
    entry->blob = cm_symmap_rewrite_layout(bytes, &layout, out);
    entry->size = out->size;
    return true;
}

bool cm_store_share_layout(cm_store *store, cm_store_entry *held, cm_store_entry *offered,
                           cm_str *bytes, cm_buf *scratch, cm_error *err) {
    CM_SCOPED(cm_mapping) stored = {0};
    // Only ELF images have a layout, and only they have a GNU build id.
    if (cm_hash_equal(held->blob, offered->blob) ||
        !(cm_debug_id_is_from_build_id(&held->info.debug_id, &held->info.code_id) ||
          cm_debug_id_is_from_build_id(&offered->info.debug_id, &offered->info.code_id)))
        return true;
    if (!cm_store_open_mapping(store, held->blob, &stored, err))
        return err->code != CM_UNAVAILABLE;
    CM_AUTO(cm_symmap) map = cm_symmap_create(*bytes, err);
    if (!map)
        return false;
    CM_SCOPED(cm_buf) rewritten = {0};
    if (improve(*bytes, map, stored.map, offered, &rewritten)) {
        scratch->size = 0;
        cm_buf_add_str(scratch, cm_buf_str(&rewritten));
        *bytes = cm_buf_str(scratch);
    } else if (improve(stored.file.bytes, stored.map, map, held, &rewritten)) {
        return cm_store_write_blob(store, held->blob, cm_buf_str(&rewritten), err);
    }
    return true;
}
