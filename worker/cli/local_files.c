#include "cli/local_files.h"

#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/settings.h"
#include "cli/source_flags.h"
#include "render/style.h"

// A first run may take a while. Each line is written over, and the cursor stays at its start.
static void show_progress(const cm_image *image) {
    if (!cm_text_style_of(STDERR_FILENO).has_colour)
        return;
    CM_SCOPED(cm_buf) line = {0};
    cm_buf_add(&line, "\033[K");
    if (image) {
        cm_buf_add(&line, "Reading the symbols of ");
        cm_text_add_printable(&line, cm_str_clip(image->name, 48));
        cm_buf_add(&line, "...\r");
    }
    cm_file_write_all(STDERR_FILENO, cm_buf_str(&line));
}

// The variables are shared with other programs, so a value that we cannot use is no error.
static void add_debuginfod_servers(cm_local_files *self) {
    for (cm_str rest = cm_str_of(getenv("DEBUGINFOD_URLS")), url;
         (url = cm_str_next_word(&rest)).size;) {
        if (cm_str_starts(url, "ima:")) // It says how packages' signatures are checked.
            continue;
        bool is_folder = cm_str_eat(&url, "file://");
        CM_SCOPED(cm_buf) text = {0};
        cm_buf_add(&text,
                   is_folder || cm_str_holds(url, "://") ? "debuginfod=" : "debuginfod=http://");
        cm_buf_add_str(&text, cm_str_trim_end(url, "/"));
        uint32_t number = cm_string_set_add(&self->servers, cm_buf_str(&text));
        const char *source = cm_string_set_get(&self->servers, number).data;
        cm_error err;
        if (cm_source_parse(source, &(cm_source){0}, &err))
            CM_VEC_PUSH(&self->sources.texts, source);
        else
            cm_log(CM_LOG_WARNING, "a server of DEBUGINFOD_URLS is left out: %s", err.text);
    }
    uint64_t seconds;
    if (!self->sources.download.stall_seconds &&
        cm_str_to_decimal(cm_str_of(getenv("DEBUGINFOD_TIMEOUT")), &seconds))
        self->sources.download.stall_seconds = (int)CM_MIN(seconds, 86400);
}

bool cm_local_files_init(cm_local_files *self, const cm_arguments *args, cm_settings *settings,
                         cm_error *err) {
    cm_local_config config = {.sources = &self->sources, .progress = show_progress};
    if (!cm_sources_init(&self->sources, args, err) ||
        !cm_cache_size_from_flags(args, &config.cache_bytes, err))
        return false;
    add_debuginfod_servers(self);
    self->symbols = cm_local_symbols_create(&config, err);
    if (!self->symbols) { // A report may still hold its own names.
        cm_log(CM_LOG_WARNING, "this machine's files are not used: %s", err->text);
        return true;
    }
    cm_store_destroy(settings->store);
    settings->store = cm_store_create(cm_local_symbols_folder(self->symbols), err);
    settings->fill_store = cm_local_symbols_fill;
    settings->fill_context = self->symbols;
    return settings->store != NULL;
}

void cm_local_files_deinit(cm_local_files *self) {
    cm_local_symbols_destroy(self->symbols);
    cm_sources_deinit(&self->sources);
    cm_string_set_deinit(&self->servers);
    cm_string_set_deinit(&self->warnings);
}

static void warn_once(cm_local_files *self, const cm_image *image) {
    const char *advice = image ? cm_local_symbols_advice(self->symbols, image) : NULL;
    size_t count = cm_string_set_count(&self->warnings);
    if (cm_string_set_add(&self->warnings, cm_str_of(advice)) == count)
        cm_log(CM_LOG_WARNING, "%s", advice);
}

void cm_local_files_advise(cm_local_files *self, const cm_crash *crash, bool sets_advice) {
    if (!self->symbols)
        return;
    for (size_t i = 0; i < crash->image_count; i++) {
        const cm_image *image = &crash->images[i];
        if (crash->profile && image->symbols && image->symbols->state != CM_SYMBOLS_FOUND)
            warn_once(self, image);
        else if (sets_advice && image->symbols)
            image->symbols->advice = cm_local_symbols_advice(self->symbols, image);
    }
    for (size_t i = 0; i < crash->thread_count && !sets_advice; i++) {
        const cm_thread *thread = &crash->threads[i];
        for (size_t frame = 0; thread->chains && frame < thread->frame_count; frame++)
            if (!thread->chains[frame].depth)
                warn_once(self, cm_frame_image(crash, &thread->frames[frame]));
    }
}
