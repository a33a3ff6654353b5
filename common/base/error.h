// Errors that carry their cause. The caller owns the value, so failing allocates nothing.
#pragma once

#include <stdbool.h>

typedef enum {
    CM_OK,
    CM_MALFORMED,   // The input is of a known kind, and broken.
    CM_UNSUPPORTED, // The input is of no kind that we read.
    CM_TOO_LARGE,   // The input is past a documented limit.
    CM_NOT_FOUND,
    CM_UNAVAILABLE, // A disk or a server failed; a retry may help.
    CM_USAGE,       // A setting is wrong.
    CM_NO_CRASH,    // A sound message that holds no crash, such as a Sentry session.
    CM_DENIED,      // A store does not let us write, and a retry will not help.
} cm_code;

typedef struct {
    cm_code code;
    char text[480];
    bool no_response; // With CM_UNAVAILABLE: a server gave no answer at all.
    int errno_value;  // Of the system call that failed, or 0.
} cm_error;

__attribute__((format(printf, 3, 4))) void cm_error_set(cm_error *err, cm_code code,
                                                        const char *format, ...);

/** Puts "CONTEXT: " before the text. */
__attribute__((format(printf, 2, 3))) void cm_error_prefix(cm_error *err, const char *format, ...);

/** Describes `errno` as "WHAT: reason". */
void cm_error_set_errno(cm_error *err, const char *what);

// Each of these is false, for `return cm_fail(…)`. They are macros so that analysers see that.
#define cm_fail(...) (cm_error_set(__VA_ARGS__), false)
#define cm_fail_in(...) (cm_error_prefix(__VA_ARGS__), false)
#define cm_fail_errno(...) (cm_error_set_errno(__VA_ARGS__), false)

/** The public spelling of a code, as in the `error-code` header. */
const char *cm_code_name(cm_code code);
