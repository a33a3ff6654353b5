#include "symbols/local_paths.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "fetch/paths.h"

// For "%.*s", with none of CM_STR_ARG's clipping.
#define WHOLE(text) (int)CM_MIN((text).size, PATH_MAX), (text).data ? (text).data : ""

bool cm_local_is_vdso(const cm_image *image) {
    static const char *const names[] = {"[vdso]", "linux-gate.so", "linux-vdso.so", NULL};
    return cm_str_starts_any(image->name, names);
}

cm_str cm_local_path_of(const cm_image *image) {
    cm_str path = image->path;
    path.size -= cm_str_ends(path, " (deleted)") ? strlen(" (deleted)") : 0;
    return path;
}

__attribute__((format(printf, 2, 3))) static void add(cm_string_set *paths, const char *format,
                                                      ...) {
    char path[PATH_MAX];
    va_list args;
    va_start(args, format);
    int size = vsnprintf(path, sizeof path, format, args);
    va_end(args);
    if (size < (int)sizeof path)
        cm_string_set_add(paths, cm_str_of(path));
}

// A bundle's .dSYM lies beside the bundle, and not beside the program within it.
static void add_dsyms(cm_string_set *paths, cm_str program) {
    static const char *const bundles[] = {".app/", ".framework/", ".appex/", ".bundle/", ".xpc/"};
    cm_str name = cm_str_base_name(program);
    add(paths, "%.*s.dSYM/Contents/Resources/DWARF/%.*s", WHOLE(program), WHOLE(name));
    for (size_t i = 0; i < CM_COUNT(bundles); i++) {
        size_t at = cm_str_find_last(program, bundles[i]);
        cm_str bundle =
            at < program.size ? cm_str_head(program, at + strlen(bundles[i]) - 1) : program;
        add(paths, "%.*s%.*s.dSYM/Contents/Resources/DWARF/%.*s", WHOLE(bundle),
            at < program.size ? 0 : (int)strlen(bundles[i]) - 1, bundles[i], WHOLE(name));
    }
}

// Some crash reporters give only a library's SONAME.
static void add_system_libraries(cm_string_set *paths, cm_str name) {
    static const char *const folders[] = {"/usr/lib/x86_64-linux-gnu",
                                          "/usr/lib/aarch64-linux-gnu",
                                          "/usr/lib/i386-linux-gnu",
                                          "/usr/lib/arm-linux-gnueabihf",
                                          "/usr/lib64",
                                          "/usr/lib",
                                          "/usr/local/lib"};
    for (size_t i = 0; i < CM_COUNT(folders) && cm_str_holds(name, ".so"); i++)
        add(paths, "%s/%.*s", folders[i], WHOLE(name));
}

void cm_local_paths(const cm_image *image, cm_str report_folder, cm_str current_folder,
                    cm_string_set *paths) {
    const cm_wanted_image wanted = cm_wanted_image_of(image);
    const cm_str path = cm_local_path_of(image), name = cm_str_base_name(path),
                 folders[] = {report_folder, current_folder};
    bool is_absolute = cm_str_starts(path, "/");
    if (is_absolute)
        add(paths, "%.*s", WHOLE(path));
    for (size_t i = 0; i < CM_COUNT(folders) && name.size; i++) {
        if (!is_absolute)
            add(paths, "%.*s/%.*s", WHOLE(folders[i]), WHOLE(path));
        add(paths, "%.*s/%.*s", WHOLE(folders[i]), WHOLE(name));
    }
    for (uint32_t i = 1, count = (uint32_t)cm_string_set_count(paths); i < count; i++) {
        cm_str program = cm_string_set_get(paths, i);
        add(paths, "%s.debug", program.data);
        add_dsyms(paths, program);
        if (cm_str_ends(program, ".exe") || cm_str_ends(program, ".dll"))
            add(paths, "%.*s.pdb", WHOLE(cm_str_head(program, program.size - strlen(".exe"))));
    }
    for (size_t i = 0; i < CM_COUNT(folders) && wanted.debug_name.size; i++)
        add(paths, "%.*s/%.*s", WHOLE(folders[i]), WHOLE(wanted.debug_name));
    if (path.size == name.size)
        add_system_libraries(paths, name);
    const char *id = wanted.code_id.hex;
    if (strlen(id) > 2) {
        add(paths, "/usr/lib/.build-id/%.2s/%s", id, id + 2);
        add(paths, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    }
}
