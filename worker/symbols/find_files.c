#include "symbols/find_files.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/string_map.h"
#include "symbols/add_file.h"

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
    return size < 0 || cm_add_probe((cm_str){head, (size_t)size});
}

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void walk(char *path, cm_string_map *seen, cm_found_files *files,
                 cm_found_files *unreadable) {
    FTS *tree = fts_open((char *[]){path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    if (!tree) {
        CM_VEC_PUSH(unreadable, (cm_found_file){cm_strdup(path), .is_named = true});
        return;
    }
    for (FTSENT *each; (each = fts_read(tree));) {
        bool is_named = each->fts_level == FTS_ROOTLEVEL;
        int kind = each->fts_info;
        bool is_absent = kind == FTS_NS || kind == FTS_SLNONE;
        bool is_wanted = is_named ? kind == FTS_F || kind == FTS_DEFAULT
                                  : kind == FTS_F && may_hold_symbols(each->fts_path);
        if (kind == FTS_DNR || kind == FTS_ERR || (is_named && is_absent))
            CM_VEC_PUSH(unreadable, (cm_found_file){cm_strdup(each->fts_path), .is_named = true});
        else if (kind == FTS_D && !is_first_visit(seen, each->fts_statp) && !is_named)
            fts_set(tree, each, FTS_SKIP);
        else if (is_wanted && is_first_visit(seen, each->fts_statp))
            CM_VEC_PUSH(files, (cm_found_file){cm_strdup(each->fts_path),
                                               (uint64_t)each->fts_statp->st_size, is_named});
    }
    fts_close(tree);
}

cm_found_files cm_find_files(const cm_texts *paths, const char *store) {
    CM_SCOPED(cm_string_map) seen = {0};
    struct stat status;
    if (stat(store, &status) == 0)
        is_first_visit(&seen, &status);
    cm_found_files files = {0}, all = {0};
    for (size_t i = 0; i < paths->count; i++) {
        if (strcmp(paths->items[i], "-") == 0)
            CM_VEC_PUSH(&files, (cm_found_file){cm_strdup("-"), .is_named = true});
        else
            walk((char *)paths->items[i], &seen, &files, &all);
    }
    for (size_t i = 0; i < files.count; i++)
        CM_VEC_PUSH(&all, files.items[i]);
    free(files.items);
    return all;
}
