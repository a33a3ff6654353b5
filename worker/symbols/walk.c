#include "symbols/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/string_map.h"
#include "cli/command.h"
#include "symbols/upload.h"

void cm_found_files_deinit(cm_found_files *files) {
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
}

static bool is_first_visit(cm_string_map *seen, const struct stat *status) {
    const uint64_t identity[] = {status->st_dev, status->st_ino};
    return (*cm_string_map_at(seen, CM_BYTES_OF(identity)))++ == 0;
}

// One that cannot be opened is kept, so that the cause is reported.
static bool may_hold_symbols(const char *path) {
    char head[CM_CONVERT_PROBE_SIZE];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    ssize_t size = read(fd, head, sizeof head);
    close(fd);
    return size < 0 || cm_upload_probe((cm_str){head, (size_t)size});
}

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool walk(const char *path, cm_string_map *seen, bool as_json, cm_found_files *files) {
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    bool ok = tree != NULL;
    cm_error err;
    for (FTSENT *each; tree && (each = fts_read(tree));) {
        bool is_named = each->fts_level == FTS_ROOTLEVEL;
        int kind = each->fts_info;
        if (kind == FTS_DNR || kind == FTS_ERR ||
            (is_named && (kind == FTS_NS || kind == FTS_SLNONE))) {
            errno = each->fts_errno ? each->fts_errno : ENOENT;
            ok = cm_fail_errno(&err, each->fts_path);
            cm_print_refusal(each->fts_path, 0, &err, as_json);
        } else if (kind == FTS_D) {
            if (!is_first_visit(seen, each->fts_statp) && !is_named)
                fts_set(tree, each, FTS_SKIP);
        } else if ((kind == FTS_F || (kind == FTS_DEFAULT && is_named)) &&
                   (is_named || may_hold_symbols(each->fts_path)) &&
                   is_first_visit(seen, each->fts_statp)) {
            CM_VEC_PUSH(files, (cm_found_file){cm_strdup(each->fts_path),
                                               (uint64_t)each->fts_statp->st_size, is_named});
        }
    }
    if (tree)
        fts_close(tree);
    return ok;
}

bool cm_find_files(const cm_texts *paths, const char *store, bool as_json, cm_found_files *files) {
    CM_SCOPED(cm_string_map) seen = {0};
    struct stat status;
    if (stat(store, &status) == 0)
        is_first_visit(&seen, &status);
    bool ok = true;
    for (size_t i = 0; i < paths->count; i++) {
        if (strcmp(paths->items[i], "-") == 0)
            CM_VEC_PUSH(files, (cm_found_file){cm_strdup("-"), .is_named = true});
        else
            ok &= walk(paths->items[i], &seen, as_json, files);
    }
    return ok;
}
