#include "cli/queue_flags.h"
#include "commands/commands.h"
#include "queue/local/kept.h"

static int get(const cm_arguments *args) {
    for (size_t i = 0; i < args->operands.count; i++) {
        CM_SCOPED(cm_arena) arena = {0};
        cm_raw_report report;
        cm_error err;
        if (!cm_kept_find(cm_flag_text(args, &cm_flag_data, ""), cm_str_of(args->operands.items[i]),
                          &report, &arena, &err))
            return cm_exit_with(&err);
        cm_print(report.body);
    }
    return CM_EXIT_DONE;
}

const cm_command cm_command_data_get = {
    .name = "data get",
    .operands = "PROJECT/ID",
    .summary = "Print a report that 'run' keeps, as it was sent.",
    .flags = (const cm_flag *const[]){&cm_flag_data, NULL},
    .run = get,
};
