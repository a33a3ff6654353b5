// Flags, from the command line or from CRASHMILL_* variables.
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

typedef struct {
    const char *name;  // Without dashes. A name of one letter takes one dash.
    const char *value; // What the help calls its value. NULL for a switch.
    const char *help;
    bool is_required, repeats;
} cm_flag;

typedef struct {
    const cm_flag *flag;
    const char *value;
} cm_given_flag;

/** All zero is empty. */
typedef struct {
    CM_VEC(cm_given_flag) given;
    cm_texts operands;
    bool wants_help;
    cm_arena arena;
} cm_arguments;

/** `flags` ends with NULL. A flag on the command line hides its variable. In a variable, the
 *  values of a flag that repeats go one to a line. `args` borrows `words`. */
bool cm_arguments_parse(cm_arguments *args, const cm_flag *const *flags, int count, char **words,
                        cm_error *err);
void cm_arguments_deinit(cm_arguments *args);
/** A copy, to which flags may be added. It borrows `args`. */
cm_arguments cm_arguments_copy(const cm_arguments *args);
/** Acts as if the flag were given, unless it is. Returns its value. */
const char *cm_arguments_default(cm_arguments *args, const cm_flag *flag, const char *value);
/** Appends a line of help for each flag. */
void cm_flags_describe(const cm_flag *const *flags, cm_buf *out);

/** The environment for a child process that is to have the same flags, ending with NULL. Other
 * users could read them on its command line. The caller frees `items`. */
cm_texts cm_arguments_as_environment(const cm_arguments *args, cm_arena *arena);

/** The last value given, or `otherwise`. */
const char *cm_flag_text(const cm_arguments *args, const cm_flag *flag, const char *otherwise);
static inline bool cm_flag_is_set(const cm_arguments *args, const cm_flag *flag) {
    return cm_flag_text(args, flag, NULL) != NULL;
}
/** Every value given. The caller frees `items`. */
cm_texts cm_flag_texts(const cm_arguments *args, const cm_flag *flag);
/** Leaves `value` alone if the flag is not given. */
bool cm_flag_number(const cm_arguments *args, const cm_flag *flag, uint64_t least, uint64_t most,
                    uint64_t *value, cm_error *err);
/** The same for seconds, which may have a fraction. */
bool cm_flag_milliseconds(const cm_arguments *args, const cm_flag *flag, int64_t *value,
                          cm_error *err);
