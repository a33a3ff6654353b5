#include "symbols/describe.h"

#include "base/text.h"
#include "cli/command.h"

const char *cm_detail_name(cm_detail detail) {
    static const char *const names[] = {"nothing", "symbols", "lines", "inlines"};
    return names[CM_MIN(detail, CM_DETAIL_INLINES)];
}

static void add_details(const cm_store_entry *entry, const char *between, const char *quote,
                        cm_buf *out) {
    size_t start = out->size;
    for (cm_detail level = CM_DETAIL_SYMBOLS; level <= entry->info.detail; level++)
        cm_buf_printf(out, "%s%s%s%s", out->size > start ? between : "", quote,
                      cm_detail_name(level), quote);
    if (entry->unwind.size)
        cm_buf_printf(out, "%s%sunwind%s", out->size > start ? between : "", quote, quote);
}

void cm_add_detail_text(const cm_store_entry *entry, cm_buf *out) {
    add_details(entry, ", ", "", out);
    cm_buf_add(out, entry->info.detail || entry->unwind.size ? "" : cm_detail_name(CM_DETAIL_NONE));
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

void cm_add_entry_json(const cm_store_entry *entry, cm_buf *out) {
    const cm_symmap_info *info = &entry->info;
    cm_buf_printf(out, "{\"id\":\"%s\",\"debug_id\":\"%s\"",
                  cm_id_for_display(&info->debug_id, &info->code_id).hex,
                  cm_debug_id_dashed(&info->debug_id).hex);
    cm_text_add_json_field(out, "code_id", cm_str_of(info->code_id.hex));
    cm_text_add_json_field(out, "name", cm_str_of(info->name));
    cm_text_add_json_field(out, "arch", cm_str_of(info->arch));
    cm_buf_add(out, ",\"detail\":[");
    add_details(entry, ",", "\"", out);
    cm_buf_add(out, "],\"size\":");
    cm_buf_add_decimal(out, entry->size);
    if (entry->unwind.size) {
        cm_buf_add(out, ",\"unwind_size\":");
        cm_buf_add_decimal(out, entry->unwind.size);
    }
}
