#include "convert/conversion.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/inflate.h"
#include "demangle/demangle.h"
#include "symmap/file_header.h"
#include "symmap/writer.h"

uint32_t cm_conversion_name(cm_conversion *conversion, cm_str symbol) {
    if (!cm_is_mangled(symbol))
        return cm_string_set_add(&conversion->builder.names, symbol);
    uint32_t *number = cm_string_map_at(&conversion->demangled, symbol);
    if (!*number) {
        conversion->scratch.size = 0;
        cm_demangle(symbol, &conversion->scratch);
        *number = cm_string_set_add(&conversion->builder.names, cm_buf_str(&conversion->scratch));
    }
    return *number;
}

cm_str cm_conversion_section(cm_conversion *conversion, cm_str name, cm_str bytes) {
    if (!cm_str_holds(name, "zdebug") || !cm_str_starts(bytes, "ZLIB"))
        return bytes;
    CM_SCOPED(cm_buf) plain = {0};
    cm_error err;
    if (!cm_inflate(cm_str_skip(bytes, 12), UINT32_MAX, &plain, &err))
        cm_conversion_lacks(conversion, 1, "section %.*s: %s", CM_STR_ARG(name), err.text);
    return cm_arena_copy(&conversion->arena, cm_buf_str(&plain));
}

void cm_conversion_describe(cm_conversion *conversion, cm_str name, cm_str arch) {
    cm_symmap_info *info = &conversion->builder.info;
    name = cm_str_base_name(name.size ? name : cm_str_of(conversion->file->path));
    name.size -= cm_str_ends(name, ".debug") ? strlen(".debug") : 0;
    cm_symmap_info_copy(info->name, sizeof info->name, name);
    cm_symmap_info_copy(info->arch, sizeof info->arch, arch);
}

void cm_conversion_note(cm_conversion *conversion, const char *format, ...) {
    char note[400];
    va_list args;
    va_start(args, format);
    vsnprintf(note, sizeof note, format, args);
    va_end(args);
    if (!cm_str_holds(cm_buf_str(&conversion->notes), note))
        cm_buf_printf(&conversion->notes, "%s%s", conversion->notes.size ? "; " : "", note);
}

void cm_conversion_deinit(cm_conversion *conversion) {
    cm_builder_deinit(&conversion->builder);
    cm_unwind_builder_deinit(&conversion->unwind);
    cm_buf_deinit(&conversion->unwind_file);
    cm_arena_deinit(&conversion->arena);
    cm_buf_deinit(&conversion->notes);
    cm_buf_deinit(&conversion->scratch);
    cm_string_map_deinit(&conversion->demangled);
}

void cm_conversion_write_unwind(cm_conversion *conversion) {
    if (!conversion->unwind_file.size)
        cm_unwind_write(&conversion->unwind, &conversion->unwind_file);
}

bool cm_conversion_emit(cm_conversion *conversion, cm_error *err) {
    CM_SCOPED(cm_buf) mapping = {0};
    cm_symmap_info *info = &conversion->builder.info;
    info->converter = CM_CONVERTER_VERSION;
    cm_symmap_write(&conversion->builder, &mapping);
    cm_conversion_write_unwind(conversion);
    cm_mapping_attach_unwind(&mapping, cm_buf_str(&conversion->unwind_file));
    if (info->detail < CM_DETAIL_LINES)
        cm_conversion_note(conversion, "no %s: this file is stripped, or was built without -g",
                           info->detail == CM_DETAIL_NONE ? "function names" : "line information");
    cm_converted converted = {cm_buf_str(&mapping), info, cm_buf_str(&conversion->notes)};
    bool ok = conversion->sink(&converted, conversion->context, err);
    cm_conversion_deinit(conversion);
    return ok;
}
