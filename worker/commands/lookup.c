#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/settings.h"
#include "cli/source_flags.h"
#include "commands/commands.h"
#include "convert/convert.h"
#include "model/arch.h"
#include "render/text.h"
#include "result/writer.h"
#include "symbols/fetch_process.h"

static const cm_flag flag_arch = {"arch", "CPU",
                                  .help = "which image to use, of a file that holds several"};

typedef struct {
    const char *arch;
    cm_buf mapping, others;
    size_t count;
} choice;

typedef struct {
    cm_symmap *map;
    bool as_json;
    cm_buf out;
} session;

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
    bool ok = cm_convert(&source, keep_image, &chosen, err) &&
              (chosen.count == 1 || cm_fail(err, CM_USAGE, "it holds %s; choose one with --arch",
                                            cm_buf_cstr(&chosen.others)));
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
        if (cm_run_fetch_process(cm_flag_text(args, &cm_flag_store, ""), &sources, i,
                                 &(cm_image){.id = query.id}, err)) {
            cm_store_find(store, &query, 1);
            *err = query.error;
        }
    }
    return err->code == CM_OK && cm_store_open_mapping(store, query.entry.blob, mapping, err);
}

static void add_text(uint64_t offset, const cm_inline_chain *chain, cm_buf *out) {
    size_t start = out->size;
    cm_buf_add_hex(out, offset);
    int width = (int)(out->size - start);
    cm_buf_add(out, chain->depth ? "  " : "  ?? no function covers this offset");
    for (uint32_t depth = 0; depth < chain->depth; depth++) {
        if (depth)
            cm_buf_printf(out, "\n%*s  ", width, "");
        cm_render_location_text(chain, depth, out);
    }
}

static void add_json(uint64_t offset, const cm_inline_chain *chain, cm_buf *out) {
    cm_buf_printf(out, "{\"offset\":\"0x%" PRIx64 "\",\"frames\":[", offset);
    for (uint32_t depth = 0; depth < chain->depth; depth++) {
        cm_buf_add(out, depth ? ",{" : "{");
        cm_result_write_location(chain, depth, out);
        cm_buf_add_char(out, '}');
    }
    cm_buf_add(out, "]}");
}

static bool look_up(session *run, cm_str text, const char *source, size_t line) {
    cm_location locations[CM_MAX_INLINE_DEPTH];
    cm_inline_chain chain;
    cm_error err;
    uint64_t offset;
    bool ok = (cm_str_to_hex(cm_str_trim(text), &offset) ||
               cm_fail(&err, CM_MALFORMED, "'%.*s' is not a hex offset", CM_STR_ARG(text))) &&
              (cm_symmap_lookup(run->map, offset, true, locations, &chain) ||
               cm_fail(&err, CM_MALFORMED, "the mapping is damaged"));
    if (!ok) {
        cm_print_refusal(source, line, &err, run->as_json);
        return false;
    }
    run->out.size = 0;
    (run->as_json ? add_json : add_text)(offset, &chain, &run->out);
    cm_buf_add_char(&run->out, '\n');
    cm_print(cm_buf_str(&run->out));
    return true;
}

// Such as a column's heading. A mistyped offset starts with a digit, and is refused.
static bool is_title(cm_str line) {
    uint64_t offset;
    return !cm_is_digit(line.data[0]) && !cm_str_to_hex(line, &offset);
}

static bool look_up_lines(session *run, cm_str text, size_t *number, cm_buf *title) {
    bool ok = true;
    for (cm_str line; cm_str_next_line(&text, &line);) {
        line = cm_str_trim(line);
        if (++*number == 1 && line.size && line.data[0] != '#' && is_title(line)) {
            cm_buf_add_str(title, line);
        } else if (line.size && line.data[0] != '#' && line.data[0] != '\x1a') {
            if (title->size)
                cm_log(CM_LOG_WARNING, "skipped as a title: %s", cm_buf_cstr(title));
            title->size = 0;
            ok &= look_up(run, line, "-", *number);
        }
    }
    return ok;
}

// Answers each line as it comes, so that another program can wait for each answer.
static bool look_up_stdin(session *run) {
    enum { CHUNK = 64 * 1024 };
    CM_SCOPED(cm_buf) pending = {0};
    CM_SCOPED(cm_buf) title = {0};
    CM_SCOPED(cm_arena) arena = {0};
    size_t number = 0;
    bool ok = true;
    for (ssize_t got = 1; got > 0;) {
        fflush(stdout);
        got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, cm_buf_room(&pending, CHUNK), CHUNK));
        pending.size += (size_t)CM_MAX(got, 0);
        cm_str text = cm_buf_str(&pending);
        // Text that needs decoding is answered at its end, since its lines do not end in one byte.
        bool is_plain = cm_text_decode(cm_str_head(text, 2), &arena).size > 0;
        while (got > 0 && text.size && (!is_plain || text.data[text.size - 1] != '\n'))
            text.size--;
        ok &= look_up_lines(run, cm_text_decode(text, &arena), &number, &title);
        pending.size -= text.size;
        memmove(pending.data, pending.data + text.size, pending.size);
    }
    return (!title.size || look_up(run, cm_buf_str(&title), "-", 1)) && ok;
}

static int lookup(const cm_arguments *args) {
    CM_SCOPED(cm_mapping) mapping = {0};
    cm_error err;
    if (!open_target(args, &mapping, &err))
        return cm_exit_with(&err);
    session run = {.map = mapping.map, .as_json = cm_flag_is_set(args, &cm_flag_json)};
    bool ok = args->operands.count > 1 || look_up_stdin(&run);
    for (size_t i = 1; i < args->operands.count; i++)
        ok &= look_up(&run, cm_str_of(args->operands.items[i]), args->operands.items[0], 0);
    cm_buf_deinit(&run.out);
    return ok ? CM_EXIT_DONE : CM_EXIT_FAILED;
}

const cm_command cm_command_lookup = {
    .name = "lookup",
    .operands = "FILE|ID [OFFSET...]",
    .summary = "Print the function, file and line at offsets in one image.\n"
               "Offsets are hex, from the image's load base, and are looked up exactly.\n"
               "With none, it reads one a line from stdin.",
    .flags = (const cm_flag *const[]){&cm_flag_optional_store, CM_STORE_CACHE_FLAGS,
                                      CM_SOURCE_FLAGS, &cm_flag_json, &flag_arch, NULL},
    .run = lookup,
};
