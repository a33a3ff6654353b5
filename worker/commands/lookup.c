#include <unistd.h>

#include "base/log.h"
#include "cli/offsets.h"
#include "cli/settings.h"
#include "cli/source_flags.h"
#include "commands/commands.h"
#include "convert/convert.h"
#include "model/arch.h"

static const cm_flag flag_arch = {"arch", "CPU",
                                  .help = "which image to use, of a file that holds several"};

typedef struct {
    const char *arch;
    cm_buf mapping, others;
    size_t count;
} choice;

static bool keep_image(const cm_converted *converted, void *context, cm_error *err) {
    (void)err;
    choice *chosen = context;
    const char *arch = converted->info->arch;
    cm_buf_printf(&chosen->others, "%s%s", chosen->others.size ? ", " : "", arch);
    const char *usual_spelling = cm_arch_name(cm_arch_parse(cm_str_of(chosen->arch)));
    if (chosen->arch && !cm_str_is_nocase(cm_str_of(chosen->arch), arch) &&
        (cm_str_starts(cm_str_of(chosen->arch), usual_spelling) ||
         strcmp(usual_spelling, arch) != 0))
        return true;
    if (chosen->count++ == 0)
        cm_buf_add_str(&chosen->mapping, converted->mapping);
    if (converted->notes.size)
        cm_log(CM_LOG_WARNING, "%s: %.*s", converted->info->name, (int)converted->notes.size,
               converted->notes.data);
    return true;
}

static bool open_file(const char *path, const char *arch, cm_mapping *mapping, cm_error *err) {
    CM_SCOPED(cm_file) file = {0};
    if (!cm_file_load(&file, path, err))
        return false;
    choice chosen = {.arch = arch};
    cm_debug_file source = {.bytes = file.bytes, .path = path, .is_local = true};
    bool ok = cm_convert(&source, keep_image, &chosen, err);
    if (ok && chosen.count != 1)
        ok = cm_fail(err, CM_USAGE, "it holds %s; choose one with --arch",
                     cm_buf_cstr(&chosen.others));
    cm_buf_deinit(&chosen.others);
    mapping->file.bytes = cm_buf_str(&chosen.mapping);
    mapping->map = ok ? cm_symmap_create(mapping->file.bytes, err) : NULL;
    return mapping->map || cm_fail_in(err, "%s", path);
}

static bool open_target(const cm_arguments *args, cm_mapping *mapping, cm_error *err) {
    const char *target = args->operands.items[0];
    cm_id id;
    if (access(target, F_OK) == 0 || !cm_id_parse(cm_str_of(target), &id))
        return open_file(target, cm_flag_text(args, &flag_arch, NULL), mapping, err);
    if (!cm_flag_is_set(args, &cm_flag_store))
        return cm_fail(err, CM_USAGE, "there is no file %s; to look up by id, give --store",
                       target);
    CM_AUTO(cm_store) store = cm_store_for_reading(args, err);
    CM_SCOPED(cm_sources) sources = {0};
    if (!store || !cm_sources_init(&sources, args, err))
        return false;
    cm_store_query query = {.id = cm_str_of(target)};
    cm_store_find(store, &query, 1);
    *err = query.error;
    for (size_t i = 0; i < sources.texts.count && query.error.code == CM_NOT_FOUND; i++) {
        if (cm_store_prepare(store, err) &&
            cm_converter_fetch(&sources, i, &(cm_image){.id = query.id}, NULL, err)) {
            cm_store_find(store, &query, 1);
            *err = query.error;
        }
    }
    return err->code == CM_OK && cm_store_open_mapping(store, query.entry.blob, mapping, err);
}

static int lookup(const cm_arguments *args) {
    CM_SCOPED(cm_mapping) mapping = {0};
    cm_error err;
    if (!open_target(args, &mapping, &err))
        return cm_exit_with(&err);
    bool as_json = cm_flag_is_set(args, &cm_flag_json);
    const char *const *words = args->operands.items;
    bool ok = args->operands.count > 1 || cm_look_up_stdin(mapping.map, as_json);
    for (size_t i = 1; i < args->operands.count; i++)
        ok &= cm_look_up_offset(mapping.map, as_json, cm_str_of(words[i]), words[0], 0);
    return ok ? CM_EXIT_DONE : CM_EXIT_FAILED;
}

const cm_command cm_command_lookup = {
    .name = "lookup",
    .operands = "FILE|ID [OFFSET...]",
    .starts_light = true,
    .summary = "Print the function, file and line at offsets in one image.\n"
               "Offsets are hex, from the image's load base, and are looked up exactly.\n"
               "With none, it reads one a line from stdin.",
    .flags = (const cm_flag *const[]){&cm_flag_optional_store, CM_STORE_CACHE_FLAGS,
                                      CM_SOURCE_FLAGS, &cm_flag_json, &flag_arch, NULL},
    .run = lookup,
};
