#include "cli/groups_flags.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "groups/top.h"

static const cm_flag flag_project = {"project", "NAME", .help = "only this project"};
static const cm_flag flag_release = {"release", "NAME", .help = "only the crashes of this release"};
static const cm_flag flag_kind = {"kind", "KIND",
                                  .help = "crash, hang, handled, warning or all (crash)"};
static const cm_flag flag_status = {"status", "STATUS",
                                    .help = "open, regressed, fixed, ignored, active or all (all)"};
static const cm_flag flag_since = {"since", "TIME",
                                   .help = "only the crashes since then, or in the last 24h or 7d"};
static const cm_flag flag_tag = {"tag", "KEY:VALUE", "only the crashes with this tag; may repeat",
                                 .repeats = true};
static const cm_flag flag_limit = {"limit", "N", .help = "only the first N"};

static const cm_flag flag_by = {
    "by", "WHAT", .help = "list each 'family' or 'signature' (family, but signature with --json)"};

static int top(const cm_arguments *args) {
    cm_error err;
    uint64_t limit = INT64_MAX;
    if (!cm_flag_number(args, &flag_limit, 1, INT64_MAX, &limit, &err))
        return cm_exit_with(&err);
    bool as_json = cm_flag_is_set(args, &cm_flag_json);
    cm_str by = cm_str_of(cm_flag_text(args, &flag_by, as_json ? "signature" : "family"));
    if (!cm_str_is(by, "family") && !cm_str_is(by, "signature"))
        return cm_exit_with(&(cm_error){CM_USAGE, .text = "--by takes 'family' or 'signature'"});
    cm_top_config config = {
        .db_path = cm_flag_text(args, &cm_flag_db, ""),
        .filter = {.project = cm_str_of(cm_flag_text(args, &flag_project, NULL)),
                   .release = cm_str_of(cm_flag_text(args, &flag_release, NULL)),
                   .kind = cm_str_of(cm_flag_text(args, &flag_kind, NULL)),
                   .status = cm_str_of(cm_flag_text(args, &flag_status, NULL)),
                   .since = cm_str_of(cm_flag_text(args, &flag_since, NULL)),
                   .folds = cm_str_is(by, "family"),
                   .limit = (int64_t)limit},
        .as_json = as_json};
    cm_texts tags = cm_flag_texts(args, &flag_tag);
    bool ok = true;
    for (size_t i = 0; i < tags.count && ok; i++)
        ok = cm_filter_add_tag(&config.filter, cm_str_of(tags.items[i]), &err);
    free((void *)tags.items);
    CM_SCOPED(cm_buf) list = {0};
    if (!ok || !cm_top_list(&config, &list, &err))
        return cm_exit_with(&err);
    cm_print(cm_buf_str(&list));
    return CM_EXIT_DONE;
}

const cm_command cm_command_groups_top = {
    .name = "groups top",
    .summary = "List the families or signatures, largest first.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_project, &flag_release, &flag_kind,
                                      &flag_status, &flag_since, &flag_tag, &flag_limit, &flag_by,
                                      &cm_flag_json, NULL},
    .run = top,
};
