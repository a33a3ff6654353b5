#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void cm_error_set(cm_error *err, cm_code code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    err->code = code;
    err->no_response = false;
    err->errno_value = 0;
}

void cm_error_prefix(cm_error *err, const char *format, ...) {
    char context[sizeof err->text / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    cm_error cause = *err;
    cm_error_set(err, cause.code, "%s: %s", context, cause.text);
    err->no_response = cause.no_response;
    err->errno_value = cause.errno_value;
}

void cm_error_set_errno(cm_error *err, const char *what) {
    int number = errno;
    char reason[128];
    cm_error_set(err, number == ENOENT ? CM_NOT_FOUND : CM_UNAVAILABLE, "%s: %s", what,
                 strerror_r(number, reason, sizeof reason));
    err->errno_value = number;
}

const char *cm_code_name(cm_code code) {
    static const char *const names[] = {
        [CM_OK] = "ok",
        [CM_MALFORMED] = "malformed",
        [CM_UNSUPPORTED] = "unsupported",
        [CM_TOO_LARGE] = "too_large",
        [CM_NOT_FOUND] = "not_found",
        [CM_UNAVAILABLE] = "unavailable",
        [CM_DENIED] = "unavailable",
        [CM_USAGE] = "usage",
        [CM_NO_CRASH] = "no_crash",
    };
    return names[code];
}
