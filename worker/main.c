#include <stdio.h>

#include "base/log.h"
#include "commands/commands.h"

static const cm_command *const commands[] = {
    &cm_command_run,
    &cm_command_symbols_add,
    &cm_command_symbols_list,
    &cm_command_symbols_missing,
    &cm_command_symbols_fetch,
    &cm_command_symbols_remove,
    &cm_command_symbols_prune,
    &cm_command_lookup,
    &cm_command_symbolicate,
    &cm_command_send,
    &cm_command_worker,
    &cm_command_reprocess,
    &cm_command_serve,
    &cm_command_flamegraph,
    &cm_command_explain,
    &cm_command_rules_try,
    &cm_command_chain,
    &cm_command_groups_ingest,
    &cm_command_groups_top,
    &cm_command_groups_serve,
    &cm_command_groups_set,
    &cm_command_groups_forget,
    &cm_command_groups_helpers,
    &cm_command_data_status,
    &cm_command_data_get,
    &cm_command_data_rerun,
    &cm_command_data_send,
};

// How many of the words name the command, or 0.
static int words_naming(const cm_command *command, int count, char **words) {
    cm_str rest = cm_str_of(command->name);
    int used = 0;
    while (rest.size)
        if (used == count || !cm_str_is(cm_str_next_word(&rest), words[used++]))
            return 0;
    return used;
}

static void print_overview(FILE *to) {
    fputs("usage: crashmill COMMAND [FLAG...]\n\n"
          "Turns native crashes into readable stacks and stable groups.\n\n",
          to);
    for (size_t i = 0; i < CM_COUNT(commands); i++)
        fprintf(to, "  %-16s %.*s\n", commands[i]->name, (int)strcspn(commands[i]->summary, "\n"),
                commands[i]->summary);
    fputs("\n'crashmill COMMAND --help' lists a command's flags.\n", to);
}

int main(int argc, char **argv) {
    cm_program_init("crashmill");
    for (size_t i = 0; i < CM_COUNT(commands); i++) {
        int used = words_naming(commands[i], argc - 1, argv + 1);
        if (used)
            return cm_command_main(commands[i], argc - 1 - used, argv + 1 + used);
    }
    cm_str last = cm_str_of(argc > 1 ? argv[argc - 1] : "");
    if (argc == 2 && cm_str_is(last, "--version")) {
        puts("crashmill " CM_VERSION);
        return CM_EXIT_DONE;
    }
    if (cm_str_is(last, "--help") || cm_str_is(last, "-h") || cm_str_is(last, "help")) {
        print_overview(stdout);
        return CM_EXIT_DONE;
    }
    if (argc > 1 && argv[1][0] != '-')
        cm_log(CM_LOG_ERROR, "unknown or incomplete command '%s'", argv[1]);
    print_overview(stderr);
    return CM_EXIT_USAGE;
}
