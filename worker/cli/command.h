// cli/ is what commands share: the parser of flags (arguments.h), groups of flags that make a
// service's configuration (settings.h and the *_flags.h), and reading inputs (inputs.h). Nothing
// below it sees the argument list. This header is a command, and how it talks to its user.
#pragma once

#include "cli/arguments.h"

enum { CM_EXIT_DONE = 0, CM_EXIT_FAILED = 1, CM_EXIT_USAGE = 2 };

typedef struct {
    const char *name;     // One word or two.
    const char *operands; // NULL if it takes none.
    bool operands_are_optional;
    bool starts_light; // It uses base/libraries.h only through common/, which loads them itself.
    const char *summary;
    const cm_flag *const *flags;
    /** Returns the exit status. */
    int (*run)(const cm_arguments *args);
} cm_command;

/** Sets up messages and signals. Call it first. */
void cm_program_init(const char *name);
/** Runs the command with the words that follow its name. */
int cm_command_main(const cm_command *command, int count, char **words);

/** Prints the error, and returns the exit status for it. */
int cm_exit_with(const cm_error *err);
/** Writes data to stdout, and ends the process if that fails. */
void cm_print(cm_str text);
/** Says that one input was refused: on stderr, and with `as_json` on stdout too. `line` may be 0.
 */
void cm_print_refusal(const char *source, size_t line, const cm_error *err, bool as_json);
/** Appends a size such as "1.4 MB". */
void cm_add_size(cm_buf *out, uint64_t bytes);
