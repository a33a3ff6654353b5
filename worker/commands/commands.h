#pragma once

#include "cli/command.h"

extern const cm_command cm_command_explain, cm_command_chain, cm_command_rules_try;
extern const cm_command cm_command_symbols_add, cm_command_symbols_list, cm_command_symbols_missing,
    cm_command_symbols_fetch, cm_command_symbols_remove, cm_command_symbols_prune,
    cm_command_lookup, cm_command_reprocess, cm_command_symbolicate, cm_command_send,
    cm_command_serve, cm_command_flamegraph, cm_command_worker;
extern const cm_command cm_command_groups_ingest, cm_command_groups_top, cm_command_groups_serve,
    cm_command_groups_forget, cm_command_groups_helpers, cm_command_groups_set, cm_command_run,
    cm_command_data_status, cm_command_data_get, cm_command_data_rerun, cm_command_data_send;
