#include "intake/spool_folders.h"

#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/log.h"
#include "intake/spool.h"

__attribute__((format(printf, 2, 3))) static const char *format_in(cm_arena *arena,
                                                                   const char *format, ...) {
    char text[2 * PATH_MAX]; // What is cut is still too long to open.
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return cm_arena_copy(arena, cm_str_of(text)).data;
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *users_spools(cm_arena *arena) {
    const char *state = variable("XDG_STATE_HOME"), *home = variable("HOME");
    return state ? format_in(arena, "%s/crashmill/spool", state)
                 : format_in(arena, "%s/.local/state/crashmill/spool", home ? home : "");
}

static const char *default_spools(cm_arena *arena) {
    const char *systemds = variable("STATE_DIRECTORY"); // A list, parted by colons.
    if (!systemds || variable("XDG_STATE_HOME"))
        return users_spools(arena);
    return format_in(arena, "%.*s/spool", (int)strcspn(systemds, ":"), systemds);
}

// As realpath, for a folder that may not exist yet. The result ends with a slash.
static const char *resolve(const char *path, cm_arena *arena) {
    CM_SCOPED(cm_buf) done = {0};
    cm_buf_add(&done, *path == '/' ? "/" : "./");
    for (cm_str rest = cm_str_of(format_in(arena, "./%s", path)); rest.size;) {
        cm_str part = cm_str_cut(&rest, "/");
        if (part.size && !cm_str_is(part, "."))
            cm_buf_printf(&done, "%.*s/", (int)part.size, part.data);
        char real[PATH_MAX];
        if (realpath(cm_buf_cstr(&done), real)) {
            done.size = 0;
            cm_buf_printf(&done, "%s/", real[1] ? real : "");
        } else if (cm_str_is(part, "..")) {
            cm_str above = cm_str_head(cm_buf_str(&done), done.size - strlen("/../"));
            done.size = cm_str_find_last(above, "/") + 1;
        }
    }
    return cm_arena_copy(arena, cm_buf_str(&done)).data;
}

// Deployments on one machine may have the same topic, and must not drain each other's reports.
static void add_defaults(cm_spool_folders *self, const cm_spool_config *config, cm_str store) {
    const char *spools = default_spools(&self->arena);
    store.size -= cm_str_ends(store, "/");
    cm_hash_hex store_id = cm_hash_to_hex(cm_hash_str(store));
    cm_str brokers = cm_str_of(config->brokers);
    do {
        cm_str broker = cm_str_base_name(cm_str_trim(cm_str_cut(&brokers, ",")));
        CM_VEC_PUSH(&self->current, format_in(&self->arena, "%s/%s/%.*s/%s", spools, store_id.text,
                                              CM_STR_ARG(broker), config->topic));
    } while (brokers.size);
}

static void warn_of_others(cm_spool_folders *self, const char *topic) {
    glob_t found = {0};
    glob(format_in(&self->arena, "%s/*/*/%s", default_spools(&self->arena), topic), 0, NULL,
         &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *folder = found.gl_pathv[i];
        bool is_ours = false;
        for (size_t n = 0; n < self->current.count; n++)
            is_ours |= strcmp(folder, self->current.items[n]) == 0;
        CM_AUTO(cm_spool) other = is_ours ? NULL : cm_spool_create(folder, 0);
        if (other && cm_spool_measure(other).reports)
            cm_log(CM_LOG_WARNING,
                   "reports wait for other --brokers or another --store; if they are this "
                   "deployment's, drain them with --spool %.*s",
                   (int)cm_str_find_last(cm_str_of(folder), "/"), folder);
    }
    globfree(&found);
}

bool cm_spool_folders_init(cm_spool_folders *folders, const cm_spool_config *config,
                           cm_error *err) {
    cm_arena *arena = &folders->arena;
    cm_str store = cm_str_of(config->store);
    bool is_folder = cm_str_eat(&store, "file://") || !cm_str_holds(store, "://");
    if (is_folder) {
        store = cm_str_of(resolve(store.data, arena));
        folders->legacy = format_in(arena, "%sspool/%s", store.data, config->topic);
    } else if (!config->chosen) {
        folders->legacy = format_in(arena, "%s/%s", users_spools(arena), config->topic);
    }
    if (config->chosen) {
        CM_VEC_PUSH(&folders->current, format_in(arena, "%s/%s", config->chosen, config->topic));
    } else {
        add_defaults(folders, config, store);
        warn_of_others(folders, config->topic);
    }
    const char *own = resolve(folders->current.items[0], arena);
    if (folders->legacy && strcmp(resolve(folders->legacy, arena), own) == 0)
        folders->legacy = NULL; // A link leads there.
    if (is_folder && cm_str_starts(cm_str_of(own), store.data))
        return cm_fail(err, CM_USAGE,
                       "give --spool a folder outside the store, which may be served as plain "
                       "files: raw reports would lie in %s",
                       own);
    return true;
}

void cm_spool_folders_deinit(cm_spool_folders *folders) {
    free((void *)folders->current.items);
    cm_arena_deinit(&folders->arena);
}
