#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/string_map.h"
#include "base/text.h"
#include "cli/settings.h"
#include "cli/source_flags.h"
#include "cli/store_entries.h"
#include "commands/commands.h"
#include "process/cpus.h"
#include "symbols/add.h"

static const cm_flag flag_require = {
    "require", "DETAIL", .help = "fail unless every image has: symbols, lines, inlines or unwind",
    .repeats = true};
static const cm_flag flag_jobs = {"jobs", "N",
                                  .help = "files to convert at once (the number of CPUs)"};
static const cm_flag flag_sources = {
    "sources", .help = "also keep the source files that a debug file names, for the page"};
static const cm_flag flag_name = {"name", "NAME", .help = "the file name of what comes on stdin"};
static const cm_flag flag_upload_token = {
    "upload-token", "SECRET", .help = "upload to the 'crashmill serve' at --store https://..."};

typedef struct {
    cm_detail detail;
    bool unwind;
} contents;

typedef struct {
    char *path;
    contents has; // The best among this run's files for the image.
} image;

typedef struct {
    bool as_json, shows_progress, failed;
    CM_VEC(image) images;
    cm_string_map by_id;
} session;

static void show_progress(size_t files_done, size_t files, double share_of_bytes, void *context) {
    const int width = 30;
    const session *run = context;
    int filled = (int)(share_of_bytes * width);
    if (run->shows_progress)
        fprintf(stderr, "\r[%.*s%*s] %zu of %zu files", filled, "##############################",
                width - filled, "", files_done, files);
}

static void hide_progress(const session *run) {
    if (run->shows_progress)
        fputs("\r\033[K", stderr);
}

static void add_line(const char *path, const cm_add_report *report, bool as_json, cm_buf *out) {
    static const char *const phrases[] = {
        "added", "replaced the store's mapping", "already in the store",
        "the store keeps the mapping that it has, which is as good or better"};
    if (as_json) {
        json_t *line = cm_entry_to_json(&report->entry);
        json_object_set_new(line, "source", cm_json_string(cm_str_of(path)));
        json_object_set_new(line, "change", json_string(cm_store_change_name(report->change)));
        if (*report->notes)
            json_object_set_new(line, "notes", cm_json_string(cm_str_of(report->notes)));
        cm_json_append_line(out, line);
        return;
    }
    cm_text_add_printable(out, cm_str_of(path));
    cm_buf_add(out, ": ");
    cm_add_entry_text(&report->entry, out);
    cm_buf_printf(out, ": %s%s", phrases[report->change], *report->notes ? "; " : "");
    cm_text_add_printable(out, cm_str_of(report->notes));
    cm_buf_add_char(out, '\n');
}

static void add_bundle_line(const char *path, const cm_add_report *report, bool as_json,
                            cm_buf *out) {
    const cm_id id = cm_debug_id_dashed(&report->entry.info.debug_id);
    if (as_json) {
        cm_json_append_line(out, json_pack("{ss sI sI so ss}", "debug_id", id.hex, "sources",
                                           (json_int_t)report->source_count, "size",
                                           (json_int_t)report->entry.size, "source",
                                           cm_json_string(cm_str_of(path)), "change",
                                           cm_store_change_name(report->change)));
        return;
    }
    cm_text_add_printable(out, cm_str_of(path));
    cm_buf_printf(out, ": %u source file%s of %s: added\n", report->source_count,
                  report->source_count == 1 ? "" : "s", id.hex);
}

static void count_image(session *run, const char *path, const cm_store_entry *entry) {
    const cm_symmap_info *info = &entry->info;
    uint32_t *number = cm_string_map_at(&run->by_id, cm_str_of(info->debug_id.hex));
    if (!*number) {
        CM_VEC_PUSH(&run->images, (image){.path = cm_strdup(path)});
        *number = (uint32_t)run->images.count;
    }
    image *known = &run->images.items[*number - 1];
    known->has.detail = CM_MAX(known->has.detail, info->detail);
    known->has.unwind |= entry->unwind.size > 0;
}

static void print_report(const char *path, const cm_add_report *report, void *context) {
    session *run = context;
    hide_progress(run);
    if (report->fault.code == CM_OK) {
        CM_SCOPED(cm_buf) line = {0};
        (report->is_source_bundle ? add_bundle_line : add_line)(path, report, run->as_json, &line);
        cm_print(cm_buf_str(&line));
        fflush(stdout);
        count_image(run, path, &report->entry);
    } else {
        cm_print_refusal(path, 0, &report->fault, run->as_json);
        run->failed = true;
    }
}

static bool require(const char *word, contents *required, cm_error *err) {
    if (cm_str_is_nocase(cm_str_of(word), "unwind"))
        return required->unwind = true;
    for (cm_detail level = CM_DETAIL_NONE; level <= CM_DETAIL_INLINES; level++) {
        if (cm_str_is_nocase(cm_str_of(word), cm_detail_name(level))) {
            required->detail = CM_MAX(required->detail, level);
            return true;
        }
    }
    return cm_fail(err, CM_USAGE, "--require takes symbols, lines, inlines or unwind, not '%s'",
                   word);
}

static bool read_requirements(const cm_arguments *args, contents *required, cm_error *err) {
    cm_texts words = cm_flag_texts(args, &flag_require);
    bool ok = true;
    for (size_t i = 0; i < words.count && ok; i++)
        ok = require(words.items[i], required, err);
    free((void *)words.items);
    return ok;
}

static void report_lack(session *run, const image *each, const char *what, const char *file) {
    cm_log(CM_LOG_ERROR, "%s: it has no %s, which --require asks for; add %s too", each->path, what,
           file);
    run->failed = true;
}

static int conclude(session *run, contents required) {
    if (!run->images.count && !run->failed) {
        cm_log(CM_LOG_ERROR, "found no debug files");
        run->failed = true;
    }
    for (size_t i = 0; i < run->images.count; i++) {
        const image *each = &run->images.items[i];
        if (each->has.detail < required.detail)
            report_lack(run, each, cm_detail_name(required.detail), "its debug file");
        if (required.unwind && !each->has.unwind)
            report_lack(run, each, "unwind rules", "the program or library itself");
        free(each->path);
    }
    free(run->images.items);
    cm_string_map_deinit(&run->by_id);
    return run->failed ? CM_EXIT_FAILED : CM_EXIT_DONE;
}

static int add_symbols(const cm_arguments *args) {
    session run = {.as_json = cm_flag_is_set(args, &cm_flag_json),
                   .shows_progress = isatty(STDERR_FILENO)};
    cm_add_config config = {.upload_token = cm_flag_text(args, &flag_upload_token, NULL),
                            .stdin_name = cm_flag_text(args, &flag_name, "-"),
                            .keeps_sources = cm_flag_is_set(args, &flag_sources),
                            .jobs = CM_MIN(cm_usable_cpus(), CM_MOST_CHILDREN),
                            .report = print_report,
                            .progress = show_progress,
                            .context = &run};
    contents required = {0};
    cm_error err;
    for (size_t i = 0; config.keeps_sources && i < args->operands.count; i++)
        if (strcmp(args->operands.items[i], "-") == 0)
            return cm_exit_with(&(cm_error){
                CM_USAGE,
                .text = "--sources opens the paths that a file names, so it does not take stdin"});
    if (!read_requirements(args, &required, &err) ||
        !cm_converter_from_flags(args, &config.converter, &err) ||
        !cm_flag_number(args, &flag_jobs, 1, CM_MOST_CHILDREN, &config.jobs, &err))
        return cm_exit_with(&err);
    // A signal ends it at once, which is safe: no file in the store is ever half written.
    if (!cm_symbols_add(&config, &args->operands, &err))
        return cm_exit_with(&err);
    hide_progress(&run);
    return conclude(&run, required);
}

const cm_command cm_command_symbols_add = {
    .name = "symbols add",
    .operands = "PATH...",
    .summary = "Convert debug files and put them in the store.\n"
               "A path is a file, a folder or an archive. In a folder, other files are skipped.\n"
               "'-' is stdin, for a file that you do not trust: no path that it names is opened.",
    .flags = (const cm_flag *const[]){&cm_flag_store, &cm_flag_existing_store, &flag_upload_token,
                                      &flag_name, &flag_require, &flag_sources, &flag_jobs,
                                      &cm_flag_convert_memory, &cm_flag_convert_timeout,
                                      &cm_flag_json, NULL},
    .run = add_symbols,
};
