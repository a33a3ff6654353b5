#include "cli/store_entries.h"

#include "base/text.h"
#include "cli/command.h"

const char *cm_detail_name(cm_detail detail) {
    static const char *const names[] = {"nothing", "symbols", "lines", "inlines"};
    return names[CM_MIN(detail, CM_DETAIL_INLINES)];
}

void cm_add_detail_text(const cm_store_entry *entry, cm_buf *out) {
    cm_detail detail = entry->info.detail;
    for (cm_detail level = CM_DETAIL_SYMBOLS; level <= detail; level++)
        cm_buf_printf(out, "%s%s", level > CM_DETAIL_SYMBOLS ? ", " : "", cm_detail_name(level));
    if (entry->unwind.size)
        cm_buf_add(out, detail ? ", unwind" : "unwind");
    else if (!detail)
        cm_buf_add(out, cm_detail_name(CM_DETAIL_NONE));
}

void cm_add_entry_text(const cm_store_entry *entry, cm_buf *out) {
    const cm_symmap_info *info = &entry->info;
    cm_buf_printf(out, "%s ", cm_id_for_display(&info->debug_id, &info->code_id).hex);
    cm_text_add_printable(out, cm_str_of(info->arch));
    cm_buf_add(out, ", with ");
    cm_add_detail_text(entry, out);
    cm_buf_add(out, " (");
    cm_add_size(out, entry->size);
    cm_buf_add(out, ")");
}

json_t *cm_entry_to_json(const cm_store_entry *entry) {
    const cm_symmap_info *info = &entry->info;
    json_t *details = json_array();
    for (cm_detail level = CM_DETAIL_SYMBOLS; level <= info->detail; level++)
        json_array_append_new(details, json_string(cm_detail_name(level)));
    if (entry->unwind.size)
        json_array_append_new(details, json_string("unwind"));
    return json_pack("{s:s, s:s, s:o*, s:o*, s:o*, s:o, s:I, s:o*}",                 //
                     "id", cm_id_for_display(&info->debug_id, &info->code_id).hex,   //
                     "debug_id", cm_debug_id_dashed(&info->debug_id).hex,            //
                     "code_id", cm_json_string_if_any(cm_str_of(info->code_id.hex)), //
                     "name", cm_json_string_if_any(cm_str_of(info->name)),           //
                     "arch", cm_json_string_if_any(cm_str_of(info->arch)),           //
                     "detail", details, "size", (json_int_t)entry->size,             //
                     "unwind_size",
                     entry->unwind.size ? json_integer((json_int_t)entry->unwind.size) : NULL);
}
