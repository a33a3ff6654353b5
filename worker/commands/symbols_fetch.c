#include "cli/settings.h"
#include "cli/source_flags.h"
#include "cli/store_entries.h"
#include "commands/commands.h"

static const cm_flag flag_name = {"name", "NAME",
                                  .help = "the image's file name, which most servers need"};
static const cm_flag flag_debug_file = {"debug-file", "NAME",
                                        .help = "its PDB's name, if that differs"};
static const cm_flag flag_code_id = {"code-id", "ID", .help = "its code id, if ID is a debug id"};
static const cm_flag flag_unwind = {"unwind", .help = "get its unwind rules too, which dumps need"};

static bool fetch_from_any(const cm_sources *sources, const cm_image *image, cm_store *store,
                           cm_store_entry *entry, cm_error *err) {
    for (size_t i = 0; i < sources->texts.count; i++) {
        cm_error last;
        cm_source source;
        if (cm_source_parse(sources->texts.items[i], &source, &last) &&
            cm_fetch(&source, &sources->download, image, store, entry, &last))
            return true;
        if (i == 0 || last.code != CM_NOT_FOUND)
            *err = last;
    }
    return false;
}

static int fetch_symbols(const cm_arguments *args) {
    const cm_image image = {.id = cm_str_of(args->operands.items[0]),
                            .name = cm_str_of(cm_flag_text(args, &flag_name, NULL)),
                            .code_id = cm_str_of(cm_flag_text(args, &flag_code_id, NULL)),
                            .debug_file = cm_str_of(cm_flag_text(args, &flag_debug_file, NULL)),
                            .wants_unwind = cm_flag_is_set(args, &flag_unwind)};
    if (args->operands.count > 1 || !cm_id_parse(image.id, &(cm_id){0}) ||
        !cm_flag_is_set(args, &cm_flag_source))
        return cm_exit_with(
            &(cm_error){CM_USAGE, .text = "expected one hex ID, and at least one --source"});
    CM_SCOPED(cm_sources) sources = {0};
    cm_error err;
    CM_AUTO(cm_store)
    store = cm_sources_init(&sources, args, &err) ? cm_store_from_flags(args, &err) : NULL;
    if (!store)
        return cm_exit_with(&err);
    if (sources.converter.needs_existing_store)
        cm_store_must_exist(store);
    cm_converter_apply_limits(&sources.converter);
    bool as_json = cm_flag_is_set(args, &cm_flag_json);
    cm_store_entry entry;
    if (!fetch_from_any(&sources, &image, store, &entry, &err)) {
        cm_print_refusal(image.id.data, 0, &err, as_json);
        return CM_EXIT_FAILED;
    }
    CM_SCOPED(cm_buf) line = {0};
    if (as_json)
        cm_json_append(&line, cm_entry_to_json(&entry));
    else
        cm_add_entry_text(&entry, &line);
    cm_buf_add_char(&line, '\n');
    cm_print(cm_buf_str(&line));
    return CM_EXIT_DONE;
}

const cm_command cm_command_symbols_fetch = {
    .name = "symbols fetch",
    .operands = "ID",
    .summary = "Download one image's symbols into the store.\n"
               "Commands that are given --source run this by themselves.",
    .flags = (const cm_flag *const[]){&cm_flag_store, &cm_flag_existing_store, CM_SOURCE_FLAGS,
                                      &flag_name, &flag_debug_file, &flag_code_id, &flag_unwind,
                                      &cm_flag_json, NULL},
    .run = fetch_symbols,
};
