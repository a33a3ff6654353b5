// `symbols remove` and `symbols prune`, which differ in how they choose.
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/settings.h"
#include "cli/store_entries.h"
#include "commands/commands.h"
#include "store/removal.h"

enum { DAY = 24 * 3600, RECENT_DAYS = 30, USUAL_AGE_DAYS = 90 };

static const cm_flag flag_dry_run = {"dry-run", .help = "only print what would be removed"};
static const cm_flag flag_force = {
    "force", .help = "remove an image although crashes used it in the last 30 days"};
static const cm_flag flag_older_than = {
    "older-than", "DAYS", .help = "how long no crash and no upload has had the image (90)"};

static void print_images(const cm_arguments *args, const cm_record *images) {
    bool is_dry = cm_flag_is_set(args, &flag_dry_run);
    CM_SCOPED(cm_buf) out = {0}, size = {0};
    uint64_t bytes = 0;
    for (const cm_store_entry *each = images->items; each < images->items + images->count; each++) {
        bytes += each->size + each->unwind.size;
        if (cm_flag_is_set(args, &cm_flag_json)) {
            cm_json_append_line(&out, cm_entry_to_json(each));
            continue;
        }
        cm_text_add_printable(&out, cm_str_of(each->info.name));
        cm_buf_add(&out, ": ");
        cm_add_entry_text(each, &out);
        cm_buf_add_char(&out, '\n');
    }
    cm_print(cm_buf_str(&out));
    cm_add_size(&size, bytes);
    cm_log(CM_LOG_INFO, "%s %zu image%s, of %s", is_dry ? "would remove" : "removed", images->count,
           images->count == 1 ? "" : "s", cm_buf_cstr(&size));
}

static int remove_symbols(const cm_arguments *args) {
    cm_error err;
    CM_AUTO(cm_store) store = cm_store_from_flags(args, &err);
    int64_t now = cm_clock_wall_us() / 1000000;
    CM_SCOPED(cm_removal)
    removal = {store,
               cm_flag_is_set(args, &flag_force) ? INT64_MAX : now - (int64_t)RECENT_DAYS * DAY,
               .uploaded_since = now};
    if (!store || !cm_removal_choose(&removal, &args->operands, &err))
        return cm_exit_with(&err);
    size_t chosen = removal.images.count;
    if (!cm_flag_is_set(args, &flag_dry_run) && !cm_removal_run(&removal, &err))
        return cm_exit_with(&err);
    print_images(args, &removal.images);
    if (removal.images.count == chosen)
        return CM_EXIT_DONE;
    cm_log(CM_LOG_ERROR, "%zu stayed, because a crash or an upload had them meanwhile",
           chosen - removal.images.count);
    return CM_EXIT_FAILED;
}

static int prune_symbols(const cm_arguments *args) {
    cm_error err;
    uint64_t days = USUAL_AGE_DAYS;
    if (!cm_flag_number(args, &flag_older_than, 0, 10000, &days, &err))
        return cm_exit_with(&err);
    CM_AUTO(cm_store) store = cm_store_from_flags(args, &err);
    int64_t since = cm_clock_wall_us() / 1000000 - (int64_t)days * DAY;
    CM_SCOPED(cm_removal) removal = {store, since, .uploaded_since = since};
    if (!store || !cm_removal_choose_unused(&removal, &err))
        return cm_exit_with(&err);
    if (!cm_flag_is_set(args, &flag_dry_run) &&
        !(cm_removal_run(&removal, &err) && cm_removal_forget_old_uses(&removal, &err)))
        return cm_exit_with(&err);
    print_images(args, &removal.images);
    return CM_EXIT_DONE;
}

const cm_command cm_command_symbols_remove = {
    .name = "symbols remove",
    .operands = "ID...",
    .summary = "Remove images from the store, with their unwind rules and their source.",
    .flags =
        (const cm_flag *const[]){&cm_flag_store, &flag_force, &flag_dry_run, &cm_flag_json, NULL},
    .run = remove_symbols,
};

const cm_command cm_command_symbols_prune = {
    .name = "symbols prune",
    .summary = "Remove the images that no crash and no upload has had for a long time.",
    .flags = (const cm_flag *const[]){&cm_flag_store, &flag_older_than, &flag_dry_run,
                                      &cm_flag_json, NULL},
    .run = prune_symbols,
};
