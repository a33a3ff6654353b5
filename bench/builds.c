#include "builds.h"

#include <glob.h>

#include "base/clock.h"
#include "convert/convert.h"
#include "convert/elf/file.h"
#include "symmap/file_header.h"
#include "symmap/writer.h"

static bool keep_mapping(const cm_converted *converted, void *context, cm_error *err) {
    bench_debug_file *file = context;
    if (converted->info->detail < CM_DETAIL_LINES)
        return cm_fail(err, CM_NOT_FOUND, "it has no line information");
    cm_mapping_detach_unwind(converted->mapping, &file->mapping);
    return (file->map = cm_symmap_create(cm_buf_str(&file->mapping), err)) != NULL;
}

static bool add_file(bench_builds *builds, const char *path, cm_error *err) {
    CM_SCOPED(cm_elf) elf = {0};
    if (!cm_elf_open(&elf, path) || strlen(elf.build_id.hex) < 8)
        return cm_fail(err, CM_NOT_FOUND, "not an ELF file with a build id");
    CM_VEC_PUSH(builds, (bench_debug_file){.path = realpath(path, NULL), .base = elf.code.base});
    bench_debug_file *file = &CM_VEC_LAST(builds);
    for (size_t i = 0; i < elf.code.ranges.count; i++) {
        cm_address_range range = elf.code.ranges.items[i];
        if (range.end - range.start > file->code.end - file->code.start)
            file->code = (cm_address_range){range.start - file->base, range.end - file->base};
    }
    if (file->code.end > BENCH_IMAGE_SIZE)
        return cm_fail(err, CM_TOO_LARGE, "it has more than %d MiB of code",
                       BENCH_IMAGE_SIZE >> 20);
    return cm_convert(&(cm_debug_file){.bytes = elf.bytes, .path = path, .is_local = true},
                      keep_mapping, file, err);
}

static bool find_usual_files(glob_t *found, cm_error *err) {
    CM_SCOPED(cm_elf) libc = {0};
    CM_SCOPED(cm_buf) path = {0};
    if (glob("/usr/lib/*-linux-gnu/libc.so.6", 0, NULL, found) == 0)
        cm_elf_open(&libc, found->gl_pathv[0]);
    globfree(found);
    cm_buf_printf(&path, "/usr/lib/debug/.build-id/%.2s/%s.debug", libc.build_id.hex,
                  libc.build_id.hex + 2);
    glob(cm_buf_cstr(&path), 0, NULL, found);
    glob("/usr/lib/*-linux-gnu/debug/libstdc++.so.6.0.[0-9][0-9]", GLOB_APPEND, NULL, found);
    glob("/usr/bin/python3.11d", GLOB_APPEND, NULL, found);
    return found->gl_pathc >= 3 ||
           cm_fail(err, CM_NOT_FOUND,
                   "install libc6-dbg, libstdc++6-12-dbg and python3.11-dbg, or name "
                   "debug files; bench/run installs them");
}

bool bench_builds_init(bench_builds *builds, const cm_texts *debug_files, cm_error *err) {
    glob_t usual = {0};
    bool ok = debug_files->count || find_usual_files(&usual, err);
    for (size_t i = 0; ok && i < debug_files->count + usual.gl_pathc; i++) {
        const char *path = debug_files->count ? debug_files->items[i] : usual.gl_pathv[i];
        ok = add_file(builds, path, err) || cm_fail_in(err, "%s", path);
    }
    globfree(&usual);
    return ok;
}

void bench_builds_deinit(bench_builds *builds) {
    for (size_t i = 0; i < builds->count; i++) {
        cm_symmap_destroy(builds->items[i].map);
        cm_buf_deinit(&builds->items[i].mapping);
        free(builds->items[i].path);
    }
    free(builds->items);
}

cm_id bench_build_id(const bench_builds *builds, size_t number) {
    cm_id id = cm_symmap_get_info(bench_build_file(builds, number)->map)->code_id;
    char digits[5];
    cm_hex_encode((const uint8_t[]){(uint8_t)(number + 1), (uint8_t)((number + 1) >> 8)}, 2,
                  digits);
    memcpy(id.hex, digits, 4);
    return id;
}

// The two ids have one length, and a mapping's ids come before anything else in it.
static void replace_id(cm_buf *mapping, const char *old_id, const char *new_id) {
    cm_str replacement = cm_str_of(new_id);
    char *place = memmem(cm_buf_cstr(mapping), mapping->size, old_id, replacement.size);
    if (place)
        memcpy(place, replacement.data, replacement.size);
}

static bool store_build(const bench_builds *builds, size_t number, cm_store *store, cm_error *err) {
    enum { SECTION_THAT_READERS_SKIP = 127 };
    const bench_debug_file *file = bench_build_file(builds, number);
    const cm_symmap_info *info = cm_symmap_get_info(file->map);
    cm_id id = bench_build_id(builds, number);
    CM_SCOPED(cm_buf) copy = {0};
    CM_SCOPED(cm_buf) sealed = {0};
    cm_buf_add_str(&copy, cm_buf_str(&file->mapping));
    replace_id(&copy, info->debug_id.hex, cm_debug_id_from_build_id(&id).hex);
    replace_id(&copy, info->code_id.hex, id.hex);
    int64_t salt = cm_clock_wall_us();
    cm_buf_add_varint(&copy, SECTION_THAT_READERS_SKIP);
    cm_buf_add_sized(&copy, (cm_str){(const char *)&salt, sizeof salt});
    cm_symmap_rewrite_layout(cm_buf_str(&copy), cm_symmap_get_layout(file->map), &sealed);
    cm_store_entry entry;
    cm_store_change change;
    return cm_store_add(store, cm_buf_str(&sealed), &entry, &change, err);
}

bool bench_builds_store(const bench_builds *builds, size_t count, cm_store *store, cm_error *err) {
    for (size_t i = 0; i < count; i++)
        if (!store_build(builds, i, store, err))
            return false;
    return true;
}
