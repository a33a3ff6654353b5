#include "base/log.h"
#include "base/text.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "symbols/describe.h"

typedef struct {
    bool as_json, saw_fault;
    size_t count;
} listing;

static void add_row(const cm_store_entry *entry, cm_buf *out) {
    const cm_symmap_info *info = &entry->info;
    CM_SCOPED(cm_buf) cell = {0};
    cm_text_add_printable(&cell, cm_str_of(info->name));
    cm_buf_printf(out, "%-40s  %-24s  ", cm_id_for_display(&info->debug_id, &info->code_id).hex,
                  cm_buf_cstr(&cell));
    cell.size = 0;
    cm_text_add_printable(&cell, cm_str_of(info->arch));
    cm_buf_printf(out, "%-7s  ", cm_buf_cstr(&cell));
    cell.size = 0;
    cm_add_detail_text(entry, &cell);
    cm_buf_printf(out, "%-31s  ", cm_buf_cstr(&cell));
    cm_add_size(out, entry->size);
}

static void print_entry(const cm_store_entry *entry, const cm_error *fault, void *context) {
    listing *list = context;
    CM_SCOPED(cm_buf) line = {0};
    if (fault) {
        cm_log(CM_LOG_ERROR, "%s", fault->text);
        list->saw_fault = true;
        return;
    }
    if (list->count++ == 0 && !list->as_json)
        cm_buf_printf(&line, "%-40s  %-24s  %-7s  %-31s  SIZE\n", "ID", "NAME", "CPU", "DETAIL");
    (list->as_json ? cm_add_entry_json : add_row)(entry, &line);
    cm_buf_add(&line, list->as_json ? "}\n" : "\n");
    cm_print(cm_buf_str(&line));
}

static int list_symbols(const cm_arguments *args) {
    cm_error err;
    CM_AUTO(cm_store) store = cm_store_from_flags(args, &err);
    listing list = {.as_json = cm_flag_is_set(args, &cm_flag_json)};
    if (!store || !cm_store_list(store, print_entry, &list, &err))
        return cm_exit_with(&err);
    if (!list.count && !list.saw_fault && !list.as_json)
        cm_log(CM_LOG_INFO, "the store holds no symbols: 'crashmill symbols add' puts some in");
    return list.saw_fault ? CM_EXIT_FAILED : CM_EXIT_DONE;
}

const cm_command cm_command_symbols_list = {
    .name = "symbols list",
    .summary = "Show what the store holds.",
    .flags = (const cm_flag *const[]){&cm_flag_store, &cm_flag_json, NULL},
    .run = list_symbols,
};
