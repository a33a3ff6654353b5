#include "fetch/fetch.h"

#include "convert/archive.h"
#include "convert/convert.h"
#include "store/claim.h"

// A debuginfod server unpacks a package before it answers, so its own client waits this long.
enum { STALL_SECONDS = 20, DEBUGINFOD_STALL_SECONDS = 90 };

typedef struct {
    const cm_source *source;
    cm_backend *server;
    cm_store *store;
    cm_wanted_image wanted;
    const char *name;
    cm_error *err;
    bool has_failed;
    cm_error part_fault;
} download;

bool cm_source_parse(const char *text, cm_source *source, cm_error *err) {
    static const char *const names[] = {"debuginfod", "symsrv", "breakpad", "s3"};
    cm_str all = cm_str_of(text), name = cm_str_head(all, cm_str_find(all, "="));
    source->location = text + CM_MIN(name.size + 1, all.size);
    for (source->kind = 0; source->kind < CM_SOURCE_KIND_COUNT && *source->location;
         source->kind++) {
        if (!cm_str_is_nocase(cm_str_trim(name), names[source->kind]))
            continue;
        cm_backend *server = cm_backend_create(source->location, &(cm_remote_limits){0}, err);
        if (server)
            server->destroy(server);
        return server || cm_fail_in(err, "--source");
    }
    return cm_fail(err, CM_USAGE,
                   "--source takes KIND=URL, where KIND is debuginfod, symsrv, breakpad or s3");
}

// A server must not put symbols in the store for any image but the one that it was asked for.
static bool add_if_wanted(const cm_converted *converted, void *context, cm_error *err) {
    const download *job = context;
    bool is_wanted = cm_wanted_image_is(&job->wanted, converted->info);
    cm_store_entry entry;
    cm_store_change change;
    if (job->part_fault.code) { // Stored without the part, it would never be asked for again.
        *err = job->part_fault;
        return false;
    }
    return !is_wanted || cm_store_add(job->store, converted->mapping, &entry, &change, err);
}

static bool load(cm_backend *server, const char *path, cm_file *file, cm_error *err) {
    cm_backend_read read = {.key = path};
    cm_backend_load_all(server, &read, 1);
    *file = read.file;
    *err = read.error;
    if (read.may_be_absent)
        err->code = CM_NOT_FOUND;
    return err->code == CM_OK;
}

static bool fetch_part(void *context, const cm_id *build_id, cm_file *part) {
    download *job = context;
    CM_SCOPED(cm_string_set) paths = {0};
    cm_source_paths(job->source->kind, &(cm_wanted_image){.code_id = *build_id}, &paths);
    cm_error last_part = {.code = CM_NOT_FOUND};
    for (uint32_t i = 1; i < cm_string_set_count(&paths) && last_part.code == CM_NOT_FOUND; i++)
        load(job->server, cm_string_set_get(&paths, i).data, part, &last_part);
    if (last_part.code == CM_UNAVAILABLE)
        job->part_fault = last_part;
    return last_part.code == CM_OK;
}

static void convert(const char *member, cm_str bytes, void *context) {
    (void)member;
    download *job = context;
    cm_debug_file file = {.bytes = bytes, .path = job->name, .fetch = fetch_part, .context = job};
    job->has_failed |= !cm_convert(&file, add_if_wanted, job, job->err);
}

static bool can_open(cm_store *store, cm_hash blob) {
    CM_SCOPED(cm_mapping) mapping = {0};
    return cm_store_open_blob(store, NULL, blob, &mapping, &(cm_error){0});
}

static void leave_out_damaged(cm_store *store, cm_store_entry *entry) {
    if (entry->unwind.size && !can_open(store, entry->unwind.blob))
        entry->unwind = (cm_unwind_entry){0};
    if (!can_open(store, entry->blob))
        *entry = (cm_store_entry){0};
}

static bool has_all_lines(const cm_store_entry *entry) {
    return entry->info.detail >= CM_DETAIL_LINES && !entry->info.missing_parts &&
           entry->info.converter >= CM_CONVERTER_VERSION;
}

bool cm_fetch_find(cm_store *store, const cm_image *image, cm_store_entry *entry, cm_error *err) {
    cm_store_query query = {.id = image->id, .code_id = image->code_id, .name = image->name};
    cm_store_find(store, &query, 1);
    *entry = query.entry;
    *err = query.error;
    if (err->code == CM_OK && image->wants_best)
        leave_out_damaged(store, entry);
    if (err->code == CM_OK && image->wants_unwind && !entry->unwind.size)
        return cm_fail(err, CM_NOT_FOUND, "it has no unwind rules");
    if (err->code == CM_OK && image->wants_best && !has_all_lines(entry))
        return cm_fail(err, CM_NOT_FOUND, "it lacks lines");
    return err->code == CM_OK;
}

static bool try_path(download *job, const char *path, const cm_image *image, cm_store_entry *entry,
                     cm_error *err) {
    CM_SCOPED(cm_file) file = {0};
    if (!load(job->server, path, &file, err))
        return false;
    job->err = err;
    job->has_failed = false;
    if (!cm_archive_probe(file.bytes))
        convert("", file.bytes, job);
    else if (!cm_archive_read(file.bytes, cm_convert_probe, SIZE_MAX, convert, job, err))
        job->has_failed = true;
    if (!job->has_failed && cm_fetch_find(job->store, image, entry, err))
        return true;
    if (err->code == CM_NOT_FOUND && !entry->size)
        cm_error_set(err, CM_MALFORMED, "it is not of the build that was asked for");
    return cm_fail_in(err, "%s", path);
}

// A path that gives rubbish does not hide a later one that gives symbols.
static bool try_paths(download *job, const cm_string_set *paths, const cm_image *image,
                      cm_store_entry *entry, cm_error *err) {
    cm_error last = {0};
    // Programs come last among the paths. Where only unwind rules are lacking, they are the best
    // bet.
    bool goes_backwards = entry->size > 0 && (!image->wants_best || has_all_lines(entry));
    for (uint32_t i = 1, count = (uint32_t)cm_string_set_count(paths);
         i < count && !last.no_response; i++) {
        if (try_path(job, cm_string_set_get(paths, goes_backwards ? count - i : i).data, image,
                     entry, &last))
            return true;
        if (last.code != CM_NOT_FOUND)
            *err = last;
    }
    return false;
}

static cm_backend *connect_to(const cm_source *source, cm_remote_limits limits, cm_error *err) {
    if (!limits.stall_seconds)
        limits.stall_seconds =
            source->kind == CM_SOURCE_DEBUGINFOD ? DEBUGINFOD_STALL_SECONDS : STALL_SECONDS;
    limits.spills = true;
    return cm_backend_create(source->location, &limits, err);
}

bool cm_fetch(const cm_source *source, const cm_remote_limits *limits, const cm_image *image,
              cm_store *store, cm_store_entry *entry, cm_error *err) {
    CM_SCOPED(cm_buf) text = {0};
    CM_SCOPED(cm_string_set) paths = {0};
    download job = {.source = source, .store = store, .wanted = cm_wanted_image_of(image)};
    cm_source_paths(source->kind, &job.wanted, &paths);
    cm_buf_printf(&text, "%s %s", source->location, job.wanted.debug_ids[0].hex);
    CM_AUTO(cm_claim) claim = cm_claim_create(store, cm_hash_str(cm_buf_str(&text)), err);
    if (!claim || cm_fetch_find(store, image, entry, err))
        return claim != NULL;
    if (err->code == CM_UNAVAILABLE || !(job.server = connect_to(source, *limits, err)))
        return false;
    text.size = 0;
    cm_buf_add_str(&text, image->name.size ? image->name : image->id);
    job.name = cm_buf_cstr(&text);
    cm_error_set(err, CM_NOT_FOUND, "no source has it");
    bool ok = try_paths(&job, &paths, image, entry, err);
    job.server->destroy(job.server);
    return ok;
}
