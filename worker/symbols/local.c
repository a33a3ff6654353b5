#include "symbols/local.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/string_map.h"
#include "convert/debug_file.h"
#include "process/cpus.h"
#include "symbols/local_cache.h"
#include "symbols/local_paths.h"
#include "symbols/local_search.h"

enum { ASK_SERVERS_AGAIN_SECONDS = 600, LEAST_JOBS = 2, MOST_JOBS = 8 };

typedef struct {
    bool has_searched, has_searched_for_unwind;
    const char *advice;
} known_image;

struct cm_local_symbols {
    cm_local_config config;
    cm_local_cache cache;
    cm_store *store;
    char *report_folder, *current_folder;
    uint64_t silent_sources;
    size_t job_count;
    bool has_grown;
    cm_string_map numbers; // One more than the index in `known`.
    CM_VEC(known_image) known;
    cm_string_set advice;
};

typedef struct {
    cm_local_search search;
    cm_string_set paths;
} job;

// What the store holds for an image, and can open.
typedef struct {
    cm_store_entry entry;
    bool is_complete;
} holding;

cm_local_symbols *cm_local_symbols_create(const cm_local_config *config, cm_error *err) {
    cm_local_symbols *local = cm_alloc(1, sizeof *local);
    local->config = *config;
    local->job_count = CM_MIN(CM_MAX(cm_usable_cpus(), LEAST_JOBS), MOST_JOBS);
    local->current_folder = realpath(".", NULL);
    if (cm_local_cache_init(&local->cache, err))
        local->store = cm_store_create(local->cache.folder, err);
    if (local->store)
        return local;
    cm_local_symbols_destroy(local);
    return NULL;
}

void cm_local_symbols_destroy(cm_local_symbols *local) {
    if (!local)
        return;
    if (local->has_grown)
        cm_local_cache_shrink(&local->cache, local->config.cache_bytes);
    cm_store_destroy(local->store);
    cm_local_cache_deinit(&local->cache);
    cm_string_map_deinit(&local->numbers);
    cm_string_set_deinit(&local->advice);
    free(local->known.items);
    free(local->report_folder);
    free(local->current_folder);
    free(local);
}

const char *cm_local_symbols_folder(const cm_local_symbols *local) { return local->cache.folder; }

void cm_local_symbols_set_report(cm_local_symbols *local, const char *path) {
    const char *slash = strrchr(path, '/');
    char *folder = cm_format("%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    free(local->report_folder);
    local->report_folder = realpath(folder, NULL);
    free(folder);
}

static void write_key(const cm_local_symbols *local, const cm_image *image, cm_buf *key) {
    cm_buf_add_sized(key, image->id);
    cm_buf_add_sized(key, image->code_id);
    cm_buf_add_sized(key, image->path);
    cm_buf_add_sized(key, image->debug_file);
    cm_buf_add_sized(key, cm_str_of(local->report_folder));
}

// Valid until the next call.
static known_image *known_image_of(cm_local_symbols *local, const cm_image *image) {
    CM_SCOPED(cm_buf) key = {0};
    write_key(local, image, &key);
    uint32_t *number = cm_string_map_at(&local->numbers, cm_buf_str(&key));
    if (!*number) {
        CM_VEC_PUSH(&local->known, (known_image){0});
        *number = (uint32_t)local->known.count;
    }
    return &local->known.items[*number - 1];
}

static holding holding_of(const cm_local_search *search) {
    holding held = {0};
    held.is_complete = cm_fetch_find(search->store, &search->image, &held.entry, &(cm_error){0});
    return held;
}

// A search is named by all that decides its outcome, but for the files that it watches.
static char *memo_path(const cm_local_symbols *local, const job *each, const holding *held) {
    const cm_texts *sources = &local->config.sources->texts;
    CM_SCOPED(cm_buf) key = {0};
    write_key(local, &each->search.image, &key);
    cm_buf_add_sized(&key, cm_str_of(local->current_folder));
    cm_buf_printf(&key, "%s %d %d %zu", CM_VERSION, CM_CONVERTER_VERSION,
                  each->search.image.wants_unwind, sizeof(cm_local_findings));
    cm_buf_add_str(&key, CM_BYTES_OF(held->entry.blob));
    cm_buf_add_str(&key, CM_BYTES_OF(held->entry.unwind.blob));
    for (size_t i = 0; i < sources->count; i++)
        cm_buf_add_sized(&key, cm_str_of(sources->items[i]));
    return cm_format("%s/searches/%s", local->cache.folder,
                     cm_hash_to_hex(cm_hash_str(cm_buf_str(&key))).text);
}

// A memo is a child's output: its findings, and then the paths that it watches.
static bool recall(const cm_local_symbols *local, const job *each, const holding *held,
                   cm_local_findings *found) {
    char *path = memo_path(local, each, held);
    CM_SCOPED(cm_file) memo = {0};
    struct stat status;
    bool is_loaded = stat(path, &status) == 0 && cm_file_load(&memo, path, &(cm_error){0});
    free(path);
    if (!is_loaded || memo.bytes.size < sizeof *found)
        return false;
    if (local->config.sources->texts.count &&
        llabs(time(NULL) - status.st_mtime) > ASK_SERVERS_AGAIN_SECONDS)
        return false;
    memcpy(found, memo.bytes.data, sizeof *found);
    return cm_local_search_still_holds(cm_str_skip(memo.bytes, sizeof *found));
}

static void advise(cm_local_symbols *local, const cm_image *image, const holding *held,
                   const cm_local_findings *found) {
    const cm_store_entry *entry = &held->entry;
    bool lacks_program = !entry->size || (image->wants_unwind && !entry->unwind.size);
    const char *servers = local->config.sources->texts.count ? "" : ", or set DEBUGINFOD_URLS";
    const char *other = found->other_build, *fault = found->fault, *notes = found->notes;
    const int most = sizeof found->fault; // A damaged memo may lack the NUL.
    cm_str path = cm_str_or(cm_local_path_of(image), cm_str_of("an unnamed image"));
    CM_SCOPED(cm_buf) text = {0};
    if (lacks_program && *other)
        cm_buf_printf(&text,
                      "%.*s, and the crash is of %.*s: it was rebuilt or replaced; put the "
                      "file that crashed beside the report%s",
                      most, other, CM_STR_ARG(image->id), servers);
    else if (!held->is_complete && *fault)
        cm_buf_printf(&text, "%.*s", most, fault);
    else if (lacks_program)
        cm_buf_printf(&text, "%.*s, build %.*s, is not on this machine: put it beside the report%s",
                      CM_STR_ARG(path), CM_STR_ARG(image->id), servers);
    else if (entry->info.missing_parts && *notes)
        cm_buf_printf(&text, "%.*s: %.*s", CM_STR_ARG(path), most, notes);
    else if (!held->is_complete)
        cm_buf_printf(&text,
                      "%.*s, build %.*s, has no debug file here: install its debug package%s",
                      CM_STR_ARG(path), CM_STR_ARG(image->id), servers);
    else
        cm_buf_printf(&text, "no function of %.*s covers the offset", CM_STR_ARG(path));
    uint32_t number = cm_string_set_add(&local->advice, cm_buf_str(&text));
    known_image_of(local, image)->advice = cm_string_set_get(&local->advice, number).data;
}

static bool any_exists(const cm_string_set *paths) {
    for (uint32_t i = 1; i < cm_string_set_count(paths); i++)
        if (access(cm_string_set_get(paths, i).data, F_OK) == 0 || errno == EACCES)
            return true;
    return false;
}

static void list_paths(const cm_local_symbols *local, const cm_image *image, cm_string_set *paths) {
    cm_local_paths(image, cm_str_of(local->report_folder), cm_str_of(local->current_folder), paths);
}

// Returns false if no search is needed.
static bool prepare(cm_local_symbols *local, const cm_image *image, job *each) {
    known_image *known = known_image_of(local, image);
    if (!image->id.size ||
        (image->wants_unwind ? known->has_searched_for_unwind : known->has_searched))
        return false;
    known->has_searched = true;
    known->has_searched_for_unwind = image->wants_unwind;
    each->search = (cm_local_search){*image, &each->paths, local->config.sources,
                                     local->silent_sources, local->store};
    each->search.image.wants_best = true;
    cm_string_set_clear(&each->paths);
    list_paths(local, image, &each->paths);
    holding held = holding_of(&each->search);
    cm_local_findings found = {0};
    bool may_find = !held.is_complete && (local->config.sources->texts.count ||
                                          cm_local_is_vdso(image) || any_exists(&each->paths));
    if (may_find && !recall(local, each, &held, &found))
        return true;
    advise(local, image, &held, &found);
    return false;
}

static void search_in_child(void *context, int output) {
    const cm_local_search *search = context;
    cm_converter_apply_limits(&search->sources->converter);
    umask(077);
    cm_local_findings found = {0};
    CM_SCOPED(cm_buf) watched = {0};
    cm_local_search_run(search, &found, &watched);
    if (!cm_file_write_all(output, CM_BYTES_OF(found)) ||
        !cm_file_write_all(output, cm_buf_str(&watched)))
        _exit(1);
}

static void give_up(cm_local_symbols *local, const job *each, const cm_error *err) {
    cm_local_findings found = {0};
    snprintf(found.fault, sizeof found.fault, "%.*s: %.380s", CM_STR_ARG(each->search.image.path),
             err->text);
    holding held = holding_of(&each->search);
    advise(local, &each->search.image, &held, &found);
}

static void finish(cm_local_symbols *local, const job *each, const cm_child *child) {
    cm_error err;
    if (!cm_converter_check(&local->config.sources->converter, child, &err)) {
        give_up(local, each, &err);
        return;
    }
    cm_local_findings found;
    memcpy(&found, child->output.data, sizeof found);
    local->silent_sources |= found.silent_sources;
    holding held = holding_of(&each->search);
    advise(local, &each->search.image, &held, &found);
    if (held.is_complete || found.may_change)
        return;
    char *path = memo_path(local, each, &held);
    cm_file_add_private(path, cm_buf_str(&child->output),
                        &err); // Without it, we only search again.
    free(path);
}

static void finish_one(cm_local_symbols *local, const job *jobs, cm_child *children) {
    size_t ended = cm_child_wait_any(children, MOST_JOBS, NULL);
    finish(local, &jobs[ended], &children[ended]);
    cm_child_deinit(&children[ended]);
    children[ended] = (cm_child){0};
}

bool cm_local_symbols_fill(const cm_image *images, size_t count, void *context) {
    cm_local_symbols *local = context;
    job jobs[MOST_JOBS] = {0};
    cm_child children[MOST_JOBS] = {0};
    size_t running = 0;
    bool has_searched = false;
    for (size_t i = 0; i < count; i++) {
        size_t slot = 0;
        while (children[slot].pid)
            slot++;
        if (!prepare(local, &images[i], &jobs[slot]))
            continue;
        has_searched = local->has_grown = true;
        local->config.progress(&images[i]);
        cm_error err;
        if (cm_child_fork(&children[slot], search_in_child, &jobs[slot].search, &err))
            running++;
        else
            give_up(local, &jobs[slot], &err);
        if (running == local->job_count) {
            finish_one(local, jobs, children);
            running--;
        }
    }
    for (; running; running--)
        finish_one(local, jobs, children);
    if (has_searched)
        local->config.progress(NULL);
    for (size_t i = 0; i < MOST_JOBS; i++)
        cm_string_set_deinit(&jobs[i].paths);
    return has_searched;
}

// A file of the right name may have been rebuilt since, and would then give false names.
static const char *advise_without_id(cm_local_symbols *local, const cm_image *image) {
    CM_SCOPED(cm_string_set) paths = {0};
    list_paths(local, image, &paths);
    if (!any_exists(&paths))
        return NULL;
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_printf(&text,
                  "the report has no build id for %.*s, so nothing shows that the file here is the "
                  "one that crashed: if you know that it is, run crashmill lookup FILE OFFSET",
                  CM_STR_ARG(cm_local_path_of(image)));
    uint32_t number = cm_string_set_add(&local->advice, cm_buf_str(&text));
    return cm_string_set_get(&local->advice, number).data;
}

const char *cm_local_symbols_advice(cm_local_symbols *local, const cm_image *image) {
    known_image *known = known_image_of(local, image);
    if (!image->id.size && !known->has_searched) {
        known->has_searched = true;
        known->advice = advise_without_id(local, image);
    }
    return known->advice;
}
