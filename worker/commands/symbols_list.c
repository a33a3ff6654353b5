#include "base/log.h"
#include "base/text.h"
#include "cli/settings.h"
#include "cli/store_entries.h"
#include "commands/commands.h"

typedef struct {
    bool as_json, saw_fault;
    size_t count;
} listing;

#define COLUMNS "%-40s  %-24s  %-7s  %-31s  %s\n"

static void add_row(const cm_store_entry *entry, cm_buf *out) {
    const cm_symmap_info *info = &entry->info;
    CM_SCOPED(cm_buf) name = {0}, arch = {0}, detail = {0}, size = {0};
    cm_text_add_printable(&name, cm_str_of(info->name));
    cm_text_add_printable(&arch, cm_str_of(info->arch));
    cm_add_detail_text(entry, &detail);
    cm_add_size(&size, entry->size);
    cm_buf_printf(out, COLUMNS, cm_id_for_display(&info->debug_id, &info->code_id).hex,
                  cm_buf_cstr(&name), cm_buf_cstr(&arch), cm_buf_cstr(&detail), cm_buf_cstr(&size));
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
        cm_buf_printf(&line, COLUMNS, "ID", "NAME", "CPU", "DETAIL", "SIZE");
    if (list->as_json)
        cm_json_append_line(&line, cm_entry_to_json(entry));
    else
        add_row(entry, &line);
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
