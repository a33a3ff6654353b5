#include "convert/elf/parts.h"

#include <zlib.h>

#include "convert/elf/readers.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

void cm_elf_parts_deinit(cm_elf_parts *parts) {
    cm_buf_deinit(&parts->debug_path);
    cm_elf_deinit(&parts->debug);
    cm_elf_deinit(&parts->shared);
    cm_elf_deinit(&parts->package);
    cm_elf_deinit(&parts->split);
}

static cm_str folder_of(cm_str path) {
    return cm_str_head(path, path.size - cm_str_base_name(path).size);
}

static cm_str own_path(const cm_elf_parts *parts) {
    return parts->debug.elf ? cm_buf_str(&parts->debug_path)
                            : cm_str_of(parts->conversion->file->path);
}

typedef struct {
    cm_str pieces[4];
} place;

static bool open_at(const cm_elf_parts *parts, cm_elf *file, const place *where, cm_buf *path) {
    path->size = 0;
    for (size_t i = 0; i < CM_COUNT(where->pieces); i++)
        cm_buf_add_str(path, where->pieces[i]);
    const cm_debug_file *source = parts->conversion->file;
    if (source->on_open)
        source->on_open(source->context, cm_buf_cstr(path));
    return source->is_local && cm_elf_open(file, cm_buf_cstr(path));
}

static bool open_by_build_id(const cm_elf_parts *parts, cm_elf *file, const cm_id *id,
                             cm_buf *path) {
    const cm_debug_file *source = parts->conversion->file;
    CM_SCOPED(cm_buf) name = {0};
    cm_buf_printf(&name, "%.2s/%s.debug", id->hex, id->hex + 2);
    const place places[] = {
        {{folder_of(own_path(parts)), cm_str_of("../"), cm_buf_str(&name)}},
        {{cm_str_of(SYSTEM_DEBUG_FOLDER "/.build-id/"), cm_buf_str(&name)}},
    };
    for (size_t i = 0; i < CM_COUNT(places); i++)
        if (open_at(parts, file, &places[i], path) && strcmp(file->build_id.hex, id->hex) == 0)
            return true;
    cm_elf_deinit(file);
    cm_error ignored;
    bool is_fetched = source->fetch && source->fetch(source->context, id, &file->loaded);
    if (is_fetched && cm_elf_init(file, file->loaded.bytes, &ignored) &&
        strcmp(file->build_id.hex, id->hex) == 0)
        return true;
    cm_elf_deinit(file);
    return false;
}

static bool is_debug_file_of(const cm_elf *candidate, const cm_elf *program, uint32_t checksum) {
    if (cm_elf_find(candidate, ".gnu_debuglink") && !cm_elf_find(candidate, ".debug_info"))
        return false;
    if (program->build_id.hex[0])
        return strcmp(candidate->build_id.hex, program->build_id.hex) == 0;
    return crc32_z(0, (const Bytef *)candidate->bytes.data, candidate->bytes.size) == checksum;
}

bool cm_elf_parts_find_debug(cm_elf_parts *parts, const cm_elf *program) {
    cm_cursor link = {.rest = cm_elf_raw_bytes(program, cm_elf_find(program, ".gnu_debuglink")),
                      .big_endian = cm_elf_is_big_endian(program)};
    cm_str name = cm_cursor_cstr(&link);
    cm_cursor_take(&link, -(name.size + 1) & 3);
    uint32_t checksum = cm_cursor_u32(&link);
    if (link.failed)
        return false;
    cm_str folder = folder_of(own_path(parts));
    const place places[] = {
        {{folder, name}},
        {{folder, cm_str_of(".debug/"), name}},
        {{cm_str_of(SYSTEM_DEBUG_FOLDER "/"), folder, name}},
    };
    for (size_t i = 0; i < CM_COUNT(places); i++)
        if (open_at(parts, &parts->debug, &places[i], &parts->debug_path) &&
            is_debug_file_of(&parts->debug, program, checksum))
            return true;
    cm_elf_deinit(&parts->debug);
    if (program->build_id.hex[0] &&
        open_by_build_id(parts, &parts->debug, &program->build_id, &parts->debug_path))
        return true;
    cm_conversion_note(parts->conversion, "its debug file %.*s is absent or of another build",
                       CM_STR_ARG(name));
    return false;
}

// GNU's link and DWARF 5's both hold a path and an id.
static bool read_shared_link(const cm_elf *debug, cm_str *name, cm_id *id) {
    cm_cursor link =
        cm_cursor_over(cm_elf_raw_bytes(debug, cm_elf_find(debug, ".gnu_debugaltlink")));
    bool is_gnu = link.rest.size > 0;
    if (!is_gnu)
        link = cm_cursor_at(cm_elf_raw_bytes(debug, cm_elf_find(debug, ".debug_sup")), 3);
    *name = cm_cursor_cstr(&link);
    *id = cm_id_from_bytes(is_gnu ? link.rest : cm_cursor_sized(&link));
    return !link.failed;
}

static bool has_shared_id(const cm_elf *candidate, const cm_id *wanted) {
    cm_str name;
    cm_id id = candidate->build_id;
    if (!id.hex[0])
        read_shared_link(candidate, &name, &id);
    return strcmp(id.hex, wanted->hex) == 0;
}

bool cm_elf_parts_find_shared(cm_elf_parts *parts, const cm_elf *debug) {
    cm_str name;
    cm_id id;
    if (!read_shared_link(debug, &name, &id))
        return false;
    cm_str folder = folder_of(own_path(parts));
    // The last is for a debug package that was unpacked somewhere else.
    cm_str root = cm_str_head(folder, cm_str_find(folder, SYSTEM_DEBUG_FOLDER));
    const place places[] = {
        {{folder, name}}, {{name}}, {{folder, cm_str_base_name(name)}}, {{root, name}}};
    CM_SCOPED(cm_buf) path = {0};
    for (size_t i = 0; i < CM_COUNT(places); i++)
        if (open_at(parts, &parts->shared, &places[i], &path) && has_shared_id(&parts->shared, &id))
            return true;
    if (open_by_build_id(parts, &parts->shared, &id, &path))
        return true;
    cm_conversion_lacks(parts->conversion, 1,
                        "some names and inlined calls are missing: its dwz file %.*s is absent or "
                        "of another build",
                        CM_STR_ARG(name));
    return false;
}

static void find_package(cm_elf_parts *parts) {
    parts->looked_for_package = true;
    cm_str given = cm_str_of(parts->conversion->file->path), suffix = cm_str_of(".dwp");
    cm_str stem = cm_str_head(given, given.size - (cm_str_ends(given, ".debug") ? 6 : 0));
    const place places[] = {{{given, suffix}}, {{own_path(parts), suffix}}, {{stem, suffix}}};
    CM_SCOPED(cm_buf) path = {0};
    cm_error ignored;
    for (size_t i = 0; i < CM_COUNT(places); i++)
        if (open_at(parts, &parts->package, &places[i], &path) &&
            cm_elf_read_dwarf(&parts->package, &parts->package_sections, &ignored))
            return;
    parts->package_sections = (cm_dwarf_sections){0};
}

bool cm_elf_parts_find_split(void *context, const cm_split_unit *unit, int attempt,
                             cm_dwarf_sections *found) {
    cm_elf_parts *parts = context;
    if (!parts->looked_for_package)
        find_package(parts);
    cm_str folder = folder_of(own_path(parts));
    const place places[] = {
        {{unit->folder, cm_str_of("/"), unit->name}},
        {{unit->name}},
        {{folder, unit->name}},
        {{folder, cm_str_base_name(unit->name)}},
    };
    CM_SCOPED(cm_buf) path = {0};
    cm_error ignored;
    bool ok;
    if (attempt == 0) {
        *found = parts->package_sections;
        ok = cm_dwarf_pick_from_package(found, unit->id);
    } else if ((size_t)attempt <= CM_COUNT(places)) {
        ok = open_at(parts, &parts->split, &places[attempt - 1], &path) &&
             cm_elf_read_dwarf(&parts->split, found, &ignored);
    } else {
        return false;
    }
    if (!ok)
        *found = (cm_dwarf_sections){0};
    return true;
}
