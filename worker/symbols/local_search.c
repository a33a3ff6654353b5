#include "symbols/local_search.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/log.h"
#include "base/string_map.h"
#include "convert/convert.h"
#include "convert/elf/file.h"
#include "symbols/local_paths.h"

typedef struct {
    const cm_local_search *search;
    cm_local_findings *found;
    cm_buf *watched;
    cm_wanted_image wanted;
    cm_string_map seen;
    cm_id other_id; // Of the file at hand, where that is another build.
    bool has_added;
} searching;

static cm_hash state_of(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return (cm_hash){0};
    const int64_t fields[] = {(int64_t)status.st_ino, status.st_size,
                              status.st_mtim.tv_sec,  status.st_mtim.tv_nsec,
                              status.st_ctim.tv_sec,  status.st_ctim.tv_nsec};
    return cm_hash_bytes(fields, sizeof fields);
}

static void watch(void *context, const char *path) {
    const searching *self = context;
    const cm_hash state = state_of(path);
    cm_buf_add_bytes(self->watched, path, strlen(path) + 1);
    cm_buf_add_str(self->watched, CM_BYTES_OF(state));
}

bool cm_local_search_still_holds(cm_str watched) {
    for (cm_cursor in = cm_cursor_over(watched); in.rest.size;) {
        cm_str path = cm_cursor_cstr(&in), before = cm_cursor_take(&in, sizeof(cm_hash));
        if (in.failed)
            return false;
        const cm_hash state = state_of(path.data);
        if (!cm_str_equal(before, CM_BYTES_OF(state)))
            return false;
    }
    return true;
}

// Opening a device may set it off, and the files of /proc have no size and may never end.
static bool may_be_read(const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_size > 0;
}

static bool load_if_debug_file(const char *path, cm_file *file, cm_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return cm_fail(err, CM_UNAVAILABLE, "%m");
    char head[CM_CONVERT_PROBE_SIZE];
    struct stat status;
    bool is_file = fstat(fd, &status) == 0 && may_be_read(&status);
    ssize_t size = is_file ? pread(fd, head, sizeof head, 0) : 0;
    bool ok = size > 0 && cm_convert_probe((cm_str){head, (size_t)size})
                  ? cm_file_load_fd(file, fd, "it cannot be read", err)
                  : cm_fail(err, CM_UNSUPPORTED, "it is no program and no debug file");
    close(fd);
    return ok;
}

static bool is_wanted(searching *self, const cm_symmap_info *info) {
    if (cm_wanted_image_is(&self->wanted, info))
        return true;
    self->other_id = cm_id_for_display(&info->debug_id, &info->code_id);
    return false;
}

// An ELF file shows its id at once. Others show theirs only when they have been converted.
static bool may_be_wanted(searching *self, cm_str bytes) {
    CM_SCOPED(cm_elf) file = {0};
    if (!cm_str_starts(bytes, ELFMAG) || !cm_elf_init(&file, bytes, &(cm_error){0}) ||
        !file.build_id.hex[0])
        return true;
    return is_wanted(self, &(cm_symmap_info){cm_debug_id_from_build_id(&file.build_id),
                                             .code_id = file.build_id});
}

static bool add_if_wanted(const cm_converted *converted, void *context, cm_error *err) {
    searching *self = context;
    if (!is_wanted(self, converted->info))
        return true;
    self->has_added = true;
    if (converted->info->missing_parts)
        cm_symmap_info_copy(self->found->notes, sizeof self->found->notes, converted->notes);
    if (cm_store_add(self->search->store, converted->mapping, &(cm_store_entry){0},
                     &(cm_store_change){0}, err))
        return true;
    self->found->may_change = true;
    return cm_fail_in(err, "its mapping cannot be kept");
}

static void note_fault(const searching *self, const char *path, const char *cause) {
    if (!*self->found->fault)
        snprintf(self->found->fault, sizeof self->found->fault, "%.250s: %.340s", path, cause);
}

static void convert(searching *self, const char *path, cm_str bytes) {
    char *real_path = realpath(path, NULL); // Debug files lie beside the file, not beside a link.
    const cm_debug_file file = {bytes, real_path ? real_path : path, .is_local = true,
                                .on_open = watch, .context = self};
    self->has_added = false;
    self->other_id.hex[0] = '\0';
    cm_error err;
    if (may_be_wanted(self, bytes) && !cm_convert(&file, add_if_wanted, self, &err))
        note_fault(self, path, err.text);
    else if (!self->has_added && !*self->found->other_build)
        snprintf(self->found->other_build, sizeof self->found->other_build,
                 "%.300s is another build, %s", path,
                 *self->other_id.hex ? self->other_id.hex : "with no id");
    free(real_path);
}

// Returns whether the store may have gained something.
static bool try_path(searching *self, const char *path) {
    watch(self, path);
    struct stat status;
    if (stat(path, &status) != 0) {
        if (errno == EACCES)
            note_fault(self, path, strerror(errno));
        return false;
    }
    if (!may_be_read(&status)) {
        if (!S_ISDIR(status.st_mode))
            note_fault(self, path, "it is empty, or no regular file");
        return false;
    }
    const uint64_t identity[] = {status.st_dev, status.st_ino};
    if ((*cm_string_map_at(&self->seen, CM_BYTES_OF(identity)))++)
        return false;
    CM_SCOPED(cm_file) file = {0};
    cm_error err;
    if (!load_if_debug_file(path, &file, &err)) {
        note_fault(self, path, err.text);
        return false;
    }
    convert(self, path, file.bytes);
    return self->has_added;
}

// If the crash was under the kernel that runs now, we have the same library in our own memory.
static void try_own_vdso(searching *self) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return;
    CM_SCOPED(cm_buf) copy = {0};
    cm_buf_add_bytes(&copy, header,
                     header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
    convert(self, "the running kernel's vDSO", cm_buf_str(&copy));
}

static bool is_complete(const cm_local_search *search) {
    return cm_fetch_find(search->store, &search->image, &(cm_store_entry){0}, &(cm_error){0});
}

static void try_sources(const searching *self) {
    const cm_local_search *search = self->search;
    for (size_t i = 0; i < search->sources->texts.count; i++) {
        uint64_t bit = (uint64_t)1 << i % 64;
        if (search->silent_sources & bit) {
            self->found->may_change = true;
            continue;
        }
        cm_source source;
        cm_error err;
        if (cm_source_parse(search->sources->texts.items[i], &source, &err) &&
            cm_fetch(&source, &search->sources->download, &search->image, search->store,
                     &(cm_store_entry){0}, &err))
            return;
        if (err.code == CM_NOT_FOUND)
            continue;
        cm_log(CM_LOG_WARNING, "symbol server %zu, for %.*s: %s", i + 1,
               CM_STR_ARG(search->image.name), err.text);
        self->found->may_change |= err.code == CM_UNAVAILABLE;
        self->found->silent_sources |= err.no_response ? bit : 0;
    }
}

void cm_local_search_run(const cm_local_search *search, cm_local_findings *found, cm_buf *watched) {
    searching self = {search, found, watched, .wanted = cm_wanted_image_of(&search->image)};
    if (cm_local_is_vdso(&search->image))
        try_own_vdso(&self);
    bool is_done = false;
    for (uint32_t i = 1; i < cm_string_set_count(search->paths) && !is_done; i++)
        is_done = try_path(&self, cm_string_set_get(search->paths, i).data) && is_complete(search);
    if (!is_done)
        try_sources(&self);
    cm_string_map_deinit(&self.seen);
}
