#include "fetch/paths.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/buf.h"

enum { GUID_DIGITS = 32, TIMESTAMP_DIGITS = 8, LONGEST_NAME = 200 };

static cm_str as_path_part(cm_str path) {
    cm_str name = cm_str_base_name(path);
    bool is_safe = name.size <= LONGEST_NAME && !cm_str_is(name, ".") && !cm_str_is(name, "..");
    for (size_t i = 0; i < name.size; i++)
        is_safe &= (uint8_t)name.data[i] >= ' ';
    return is_safe ? name : (cm_str){0};
}

// Without its extension, if that is one of Windows'.
static cm_str windows_stem(cm_str name) {
    static const char *const extensions[] = {".pdb", ".exe", ".dll", ".sys", ".ocx", ".drv"};
    for (size_t i = 0; i < CM_COUNT(extensions) && name.size > 4; i++)
        if (cm_str_is_nocase(cm_str_skip(name, name.size - 4), extensions[i]))
            return cm_str_head(name, name.size - 4);
    return name;
}

static bool is_for_windows(const cm_wanted_image *wanted) {
    return windows_stem(wanted->name).size < wanted->name.size ||
           windows_stem(wanted->debug_name).size < wanted->debug_name.size;
}

cm_wanted_image cm_wanted_image_of(const cm_image *image) {
    cm_wanted_image wanted = {.name = as_path_part(image->name),
                              .debug_name = as_path_part(image->debug_file)};
    cm_id id;
    cm_id_parse(image->id, &id);
    cm_debug_id_from_id(&id, &wanted.debug_ids[0]);
    // Nobody writes a build id with dashes, or with half a byte.
    bool may_be_build_id =
        !is_for_windows(&wanted) && !cm_str_holds(image->id, "-") && strlen(id.hex) % 2 == 0;
    if (!cm_id_parse(image->code_id, &wanted.code_id) &&
        (may_be_build_id || !wanted.debug_ids[0].hex[0]))
        wanted.code_id = id;
    // At 32 digits it may as well be a Mach-O UUID. At any other length a debug id is too unlikely.
    if (may_be_build_id && strcmp(wanted.code_id.hex, id.hex) == 0)
        wanted.debug_ids[strlen(id.hex) == GUID_DIGITS] = cm_debug_id_from_build_id(&id);
    return wanted;
}

bool cm_wanted_image_is(const cm_wanted_image *wanted, const cm_symmap_info *info) {
    bool is_wanted = info->code_id.hex[0] && strcmp(info->code_id.hex, wanted->code_id.hex) == 0;
    for (size_t i = 0; i < CM_COUNT(wanted->debug_ids); i++)
        is_wanted |=
            info->debug_id.hex[0] && strcmp(info->debug_id.hex, wanted->debug_ids[i].hex) == 0;
    return is_wanted;
}

__attribute__((format(printf, 2, 3))) static void add(cm_string_set *paths, const char *format,
                                                      ...) {
    char path[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    cm_string_set_add(paths, cm_str_of(path));
}

static cm_id with_capitals(const char *hex, size_t count) {
    cm_id id = {0};
    for (size_t i = 0; hex[i]; i++)
        id.hex[i] = (char)(i < count && cm_is_letter(hex[i]) ? hex[i] & ~32 : hex[i]);
    return id;
}

static cm_str debug_name_of(const cm_wanted_image *wanted, cm_buf *scratch) {
    if (wanted->debug_name.size || !is_for_windows(wanted))
        return wanted->debug_name.size ? wanted->debug_name : wanted->name;
    cm_buf_printf(scratch, "%.*s.pdb", CM_STR_ARG(windows_stem(wanted->name)));
    return cm_buf_str(scratch);
}

// The second is a cabinet.
static void add_microsoft_pair(cm_string_set *paths, cm_str name, const char *id) {
    add(paths, "%.*s/%s/%.*s", CM_STR_ARG(name), id, CM_STR_ARG(name));
    add(paths, "%.*s/%s/%.*s_", CM_STR_ARG(name), id, CM_STR_ARG(cm_str_head(name, name.size - 1)));
}

static void add_symsrv(const cm_wanted_image *wanted, cm_string_set *paths) {
    CM_SCOPED(cm_buf) scratch = {0};
    const char *code_id = wanted->code_id.hex, *debug_id = wanted->debug_ids[0].hex;
    if (!is_for_windows(wanted)) {
        if (*code_id)
            add(paths, "_.debug/elf-buildid-sym-%s%.*s/_.debug", code_id,
                (int)(40 - CM_MIN(strlen(code_id), 40)),
                "0000000000000000000000000000000000000000");
        if (strlen(debug_id) == GUID_DIGITS + 1 && strlen(code_id) <= GUID_DIGITS)
            add(paths, "_.dwarf/mach-uuid-sym-%.32s/_.dwarf", debug_id);
        return;
    }
    if (*debug_id)
        add_microsoft_pair(paths, debug_name_of(wanted, &scratch),
                           with_capitals(debug_id, SIZE_MAX).hex);
    if (*code_id && strlen(code_id) < GUID_DIGITS && wanted->name.size)
        add_microsoft_pair(paths, wanted->name, with_capitals(code_id, TIMESTAMP_DIGITS).hex);
}

static void add_breakpad_as(cm_str name, const cm_wanted_image *wanted, cm_string_set *paths) {
    for (size_t i = 0; i < CM_COUNT(wanted->debug_ids) && name.size; i++)
        if (wanted->debug_ids[i].hex[0])
            add(paths, "%.*s/%s/%.*s.sym", CM_STR_ARG(name),
                with_capitals(wanted->debug_ids[i].hex, GUID_DIGITS).hex,
                CM_STR_ARG(windows_stem(name)));
}

static void add_breakpad(const cm_wanted_image *wanted, cm_string_set *paths) {
    CM_SCOPED(cm_buf) scratch = {0};
    add_breakpad_as(debug_name_of(wanted, &scratch), wanted, paths);
}

// What the image was called in Electron, if it may be a part that apps rename. Otherwise empty.
static cm_str electron_name_of(const cm_wanted_image *wanted, cm_buf *scratch) {
    static const char *const library_marks[] = {".so.", ".dylib.", ".node.", ".ko.", NULL};
    cm_str name = wanted->name;
    if (is_for_windows(wanted)) {
        bool is_program = cm_str_is_nocase(cm_str_skip(name, windows_stem(name).size), ".exe");
        return cm_str_of(is_program ? "electron.exe.pdb" : "");
    }
    cm_str part = cm_str_skip(name, cm_str_find_last(name, " Helper"));
    if (part.size || cm_str_ends(name, " Framework")) {
        cm_buf_printf(scratch, "Electron%.*s",
                      CM_STR_ARG(cm_str_or(part, cm_str_of(" Framework"))));
        return cm_buf_str(scratch);
    }
    cm_buf_printf(scratch, "%.*s.", CM_STR_ARG(name));
    bool is_library = cm_str_holds_any(cm_buf_str(scratch), library_marks);
    return cm_str_of(name.size && !is_library ? "electron" : "");
}

// Electron's server files symbols under their first names. The id still decides which build it is.
static void add_electron(cm_source_kind kind, const cm_wanted_image *wanted, cm_string_set *paths) {
    CM_SCOPED(cm_buf) scratch = {0};
    cm_str name = electron_name_of(wanted, &scratch);
    const char *debug_id = wanted->debug_ids[0].hex;
    if (kind == CM_SOURCE_BREAKPAD || kind == CM_SOURCE_S3)
        add_breakpad_as(name, wanted, paths);
    if ((kind == CM_SOURCE_SYMSRV || kind == CM_SOURCE_S3) && *debug_id &&
        cm_str_ends(name, ".pdb"))
        add_microsoft_pair(paths, name, with_capitals(debug_id, SIZE_MAX).hex);
}

// Sentry's unified layout.
static void add_unified(const cm_wanted_image *wanted, const char *file, cm_string_set *paths) {
    const char *id = wanted->code_id.hex[0] && !is_for_windows(wanted) ? wanted->code_id.hex
                                                                       : wanted->debug_ids[0].hex;
    int size = id == wanted->code_id.hex || is_for_windows(wanted) ? INT16_MAX : GUID_DIGITS - 2;
    if (strlen(id) > 2)
        add(paths, "%.2s/%.*s/%s", id, size, id + 2, file);
}

void cm_source_paths(cm_source_kind kind, const cm_wanted_image *wanted, cm_string_set *paths) {
    const char *build_id = wanted->code_id.hex;
    bool is_any = kind == CM_SOURCE_S3,
         has_build_id = strlen(build_id) > 2 && !is_for_windows(wanted);
    if (is_any)
        add_unified(wanted, "debuginfo", paths);
    if (is_any && has_build_id) {
        add(paths, ".build-id/%.2s/%s.debug", build_id, build_id + 2);
        add(paths, "%.2s/%s.debug", build_id, build_id + 2);
    }
    if (has_build_id && (is_any || kind == CM_SOURCE_DEBUGINFOD))
        add(paths, "buildid/%s/debuginfo", build_id);
    if (is_any || kind == CM_SOURCE_BREAKPAD)
        add_breakpad(wanted, paths);
    if (is_any)
        add_unified(wanted, "breakpad", paths);
    if (is_any || kind == CM_SOURCE_SYMSRV)
        add_symsrv(wanted, paths);
    add_electron(kind, wanted, paths);
    if (is_any)
        add_unified(wanted, "executable", paths);
    if (has_build_id && (is_any || kind == CM_SOURCE_DEBUGINFOD))
        add(paths, "buildid/%s/executable", build_id);
}
