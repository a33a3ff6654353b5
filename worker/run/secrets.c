#include "run/secrets.h"

#include <sys/random.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

static const char *const names[CM_SECRET_COUNT] = {"CRASHMILL_USER_KEY", "CRASHMILL_UPLOAD_TOKEN",
                                                   "CRASHMILL_WRITE_TOKEN", "CRASHMILL_CLIENT_KEY"};

// As far as a shell would read it: in quotes, or up to a comment.
static bool read_value(cm_str text, cm_str *value) {
    text = cm_str_trim(text);
    const char *quote = cm_str_eat(&text, "'") ? "'" : cm_str_eat(&text, "\"") ? "\"" : NULL;
    if (quote && !cm_str_holds(text, quote))
        return false;
    *value = quote ? cm_str_cut(&text, quote) : cm_str_next_word(&text);
    text = cm_str_trim(text);
    return !text.size || cm_str_starts(text, "#");
}

static bool read_line(cm_str line, cm_secrets *secrets, cm_arena *arena) {
    line = cm_str_trim(line);
    if (!line.size || cm_str_starts(line, "#"))
        return true;
    cm_str_eat(&line, "export ");
    cm_str name = cm_str_trim(cm_str_cut(&line, "=")), value;
    for (cm_secret each = 0; each < CM_SECRET_COUNT; each++) {
        if (cm_str_is(name, names[each]) && read_value(line, &value)) {
            secrets->values[each] = value.size ? cm_arena_copy(arena, value).data : NULL;
            return true;
        }
    }
    return false;
}

// No message shows a line, which may hold a secret.
static bool read_file(const char *path, cm_str *text, cm_secrets *secrets, cm_arena *arena,
                      cm_error *err) {
    CM_SCOPED(cm_file) file = {0};
    *secrets = (cm_secrets){0};
    if (!cm_file_load(&file, path, err) && err->code != CM_NOT_FOUND)
        return false;
    *text = cm_arena_copy(arena, cm_text_decode(file.bytes, arena));
    size_t number = 1;
    for (cm_str rest = *text, line; cm_str_next_line(&rest, &line); number++)
        if (!read_line(line, secrets, arena))
            return cm_fail(err, CM_USAGE,
                           "%s:%zu: expected NAME=value, where NAME is %s, %s, %s or %s", path,
                           number, names[0], names[1], names[2], names[3]);
    return true;
}

static const char *path_in(const char *folder, cm_buf *path) {
    cm_buf_printf(path, "%s/" CM_SECRETS_FILE, folder);
    return cm_buf_cstr(path);
}

bool cm_secrets_read(const char *folder, cm_secrets *secrets, cm_arena *arena, cm_error *err) {
    CM_SCOPED(cm_buf) path = {0};
    return read_file(path_in(folder, &path), &(cm_str){0}, secrets, arena, err);
}

// A shell reads the file too. A given secret that quotes cannot hold is left to its flag.
static bool add_line(cm_secret secret, const char *given, cm_buf *text, cm_error *err) {
    if (text->size && !cm_str_ends(cm_buf_str(text), "\n"))
        cm_buf_add_char(text, '\n');
    if (given && !strpbrk(given, "'\r\n")) {
        cm_buf_printf(text, "%s=", names[secret]);
        cm_text_add_shell_word(text, cm_str_of(given));
        cm_buf_add_char(text, '\n');
        return true;
    }
    unsigned char random[24];
    char hex[2 * sizeof random + 1];
    if (getentropy(random, sizeof random) != 0)
        return cm_fail_errno(err, "getentropy");
    cm_hex_encode(random, secret == CM_CLIENT_KEY ? 16 : sizeof random,
                  hex); // As in Sentry's DSNs.
    cm_buf_printf(text, "%s=%s\n", names[secret], hex);
    return true;
}

bool cm_secrets_complete(const char *folder, const cm_secrets *given, cm_secrets *secrets,
                         cm_arena *arena, cm_error *err) {
    CM_SCOPED(cm_buf) path = {0};
    CM_SCOPED(cm_buf) text = {0};
    cm_str saved;
    if (!read_file(path_in(folder, &path), &saved, secrets, arena, err))
        return false;
    cm_buf_add_str(&text, saved);
    for (cm_secret each = 0; each < CM_SECRET_COUNT; each++) {
        if (secrets->values[each])
            continue;
        if (!add_line(each, given->values[each], &text, err))
            return false;
        if (saved.size)
            cm_log(CM_LOG_WARNING, "%s had no %s, and gets a new one", path.data, names[each]);
    }
    if (text.size > saved.size) {
        mode_t mask = umask(077);
        bool is_saved = cm_file_replace(path.data, cm_buf_str(&text), err);
        umask(mask);
        if (!is_saved)
            return false;
    }
    chmod(path.data, 0600); // An editor or a restore may have opened it to others.
    return read_file(path.data, &saved, secrets, arena, err);
}
