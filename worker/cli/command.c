#include "cli/command.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/libraries.h"
#include "base/log.h"
#include "base/text.h"
#include "process/refusal.h"

static const char *program_name;

static const cm_flag flag_log_format = {"log-format", "text|json",
                                        .help = "how messages are written to stderr (text)"};

static void print_message(cm_log_level level, const char *text) {
    CM_SCOPED(cm_buf) line = {0};
    cm_buf_printf(&line, "%s: %s", program_name, level == CM_LOG_WARNING ? "warning: " : "");
    cm_text_add_printable(&line, cm_str_of(text));
    cm_buf_add_char(&line, '\n');
    cm_file_write_all(STDERR_FILENO, cm_buf_str(&line));
}

static void print_json_message(cm_log_level level, const char *text) {
    static const char *const levels[] = {"info", "warning", "error"};
    int64_t now_ms = cm_clock_wall_us() / 1000;
    json_t *time =
        json_sprintf("%.19s.%03dZ", cm_clock_timestamp(now_ms / 1000).text, (int)(now_ms % 1000));
    CM_SCOPED(cm_buf) line = {0};
    cm_json_append_line(&line, json_pack("{s:o, s:s, s:o*}", "time", time, "level", levels[level],
                                         "message", cm_json_string_if_any(cm_str_of(text))));
    cm_file_write_all(STDERR_FILENO, cm_buf_str(&line));
}

static bool choose_log_format(const cm_arguments *args, cm_error *err) {
    cm_str format = cm_str_of(cm_flag_text(args, &flag_log_format, "text"));
    if (cm_str_is_nocase(format, "json"))
        cm_log_set_sink(print_json_message);
    else if (!cm_str_is_nocase(format, "text"))
        return cm_fail(err, CM_USAGE, "--log-format takes text or json, not '%s'", format.data);
    return true;
}

void cm_program_init(const char *name) {
    program_name = name;
    cm_log_set_sink(print_message);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); // If our parent ignored it, no child's status would reach us.
}

static void leave_if_output_failed(void) {
    if (!ferror(stdout))
        return;
    if (errno != EPIPE) // A reader such as `head` has simply seen enough.
        cm_log(CM_LOG_ERROR, "cannot write the output: %s", strerror(errno));
    _exit(CM_EXIT_FAILED);
}

void cm_print(cm_str text) {
    if (text.size)
        fwrite(text.data, 1, text.size, stdout);
    leave_if_output_failed();
}

int cm_exit_with(const cm_error *err) {
    cm_log(CM_LOG_ERROR, "%s", err->text);
    return err->code == CM_USAGE ? CM_EXIT_USAGE : CM_EXIT_FAILED;
}

void cm_print_refusal(const char *source, size_t line, const cm_error *err, bool as_json) {
    CM_SCOPED(cm_buf) text = {0};
    if (as_json)
        cm_json_append_line(&text, cm_refusal_to_json(cm_code_name(err->code), err->text,
                                                      err->no_response, source));
    cm_print(cm_buf_str(&text));
    fflush(stdout);
    // An error from opening the file names it already.
    cm_str cause = cm_str_of(err->text), rest = cause;
    cause = cm_str_eat(&rest, source) && cm_str_eat(&rest, ": ") ? rest : cause;
    if (line)
        cm_log(CM_LOG_ERROR, "%s:%zu: %s", source, line, cause.data);
    else
        cm_log(CM_LOG_ERROR, "%s: %s", source, cause.data);
}

void cm_add_size(cm_buf *out, uint64_t bytes) {
    if (bytes < 1000)
        cm_buf_printf(out, "%u B", (unsigned)bytes);
    else if (bytes < 999950)
        cm_buf_printf(out, "%.1f kB", (double)bytes / 1e3);
    else
        cm_buf_printf(out, "%.1f MB", (double)bytes / 1e6);
}

static void add_usage(const cm_command *command, cm_buf *out) {
    cm_buf_printf(out, "usage: %s%s%s", program_name, *command->name ? " " : "", command->name);
    for (const cm_flag *const *flag = command->flags; *flag; flag++)
        if ((*flag)->is_required)
            cm_buf_printf(out, " --%s %s", (*flag)->name, (*flag)->value);
    cm_buf_printf(out, " [FLAG...]%s%s\n", command->operands ? " " : "",
                  command->operands ? command->operands : "");
}

static bool check_operands(const cm_command *command, const cm_arguments *args, cm_error *err) {
    if (!command->operands && args->operands.count)
        return cm_fail(err, CM_USAGE, "this command takes only flags");
    bool needs_operands = command->operands && !command->operands_are_optional;
    return !needs_operands || args->operands.count ||
           cm_fail(err, CM_USAGE, "expected %s", command->operands);
}

int cm_command_main(const cm_command *command, int count, char **words) {
    CM_SCOPED(cm_arguments) args = {0};
    CM_SCOPED(cm_buf) help = {0};
    add_usage(command, &help);
    cm_error err;
    int status = CM_EXIT_DONE;
    CM_VEC(const cm_flag *) flags = {0};
    for (const cm_flag *const *flag = command->flags; *flag; flag++)
        CM_VEC_PUSH(&flags, *flag);
    CM_VEC_PUSH(&flags, &flag_log_format);
    CM_VEC_PUSH(&flags, NULL);
    if (!cm_arguments_parse(&args, flags.items, count, words, &err) ||
        !choose_log_format(&args, &err) ||
        (!args.wants_help && !check_operands(command, &args, &err))) {
        status = cm_exit_with(&err);
        fprintf(stderr, "%sAdd --help to see the flags.\n", cm_buf_cstr(&help));
    } else if (args.wants_help) {
        cm_buf_printf(&help, "\n%s\n\n", command->summary);
        cm_flags_describe(flags.items, &help);
        cm_buf_add(&help, "\nEach flag is also a variable: --store is CRASHMILL_STORE.\n");
        cm_print(cm_buf_str(&help));
    } else {
        if (!command->starts_light)
            cm_libraries_load();
        status = command->run(&args);
    }
    free((void *)flags.items);
    fflush(stdout);
    leave_if_output_failed();
    return status;
}
