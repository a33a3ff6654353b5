#include "base/json_tree.h"
#include "base/text.h"
#include "cli/settings.h"
#include "commands/commands.h"
#include "groups/db/queries.h"

static const cm_flag flag_project = {"project", "NAME", .help = "only this project"};
static const cm_flag flag_release = {"release", "NAME",
                                     .help = "only the groups seen in this release"};
static const cm_flag flag_limit = {"limit", "N", .help = "only the first N"};

static void add_list(const cm_json_node *list, uint32_t from, const char *separator, cm_buf *out) {
    for (uint32_t i = from; i < list->count; i++) {
        cm_buf_add(out, i > from ? separator : "");
        cm_text_add_printable(out, list->items[i].text);
    }
}

static void add_remark(const char *words, cm_str text, cm_buf *out) {
    if (!text.size)
        return;
    cm_buf_add(out, words);
    cm_text_add_printable(out, text);
}

static void add_row(const cm_json_node *group, cm_buf *out) {
    enum { MOST_RELEASES = 5 };
    const cm_json_node *releases = cm_json_at(group, "releases");
    uint32_t older = releases->count - CM_MIN(releases->count, MOST_RELEASES);
    cm_str users = cm_json_true_at(group, "users_known") ? cm_json_text_at(group, "users")
                                                         : cm_str_of("unknown");
    cm_buf_printf(out, "%8.*s %7.*s  ", CM_STR_ARG(cm_json_text_at(group, "count")),
                  CM_STR_ARG(users));
    cm_text_add_printable(out, cm_json_text_at(group, "signature_id"));
    cm_buf_add(out, "  ");
    add_list(cm_json_at(group, "signature"), 0, " | ", out);
    cm_buf_printf(out, "\n%36slast %.*s", "", CM_STR_ARG(cm_json_text_at(group, "last_seen")));
    add_remark(" in ", cm_json_text_at(group, "project"), out);
    cm_buf_add(out, older ? "; releases ..., " : releases->count ? "; releases " : "");
    add_list(releases, older, ", ", out);
    add_remark("; NEW in ", cm_json_text_at(group, "new_in"), out);
    add_remark("; BACK in ", cm_json_text_at(group, "back_in"), out);
    cm_buf_add(out, cm_json_true_at(group, "spiking") ? "; SPIKING" : "");
}

static int top(const cm_arguments *args) {
    cm_error err;
    uint64_t limit = INT64_MAX;
    if (!cm_flag_number(args, &flag_limit, 1, INT64_MAX, &limit, &err))
        return cm_exit_with(&err);
    CM_AUTO(cm_db) db = cm_db_create(cm_flag_text(args, &cm_flag_db, ""), CM_DB_READ, &err);
    if (!db)
        return cm_exit_with(&err);
    const cm_filter filter = {.project = cm_str_of(cm_flag_text(args, &flag_project, NULL)),
                              .release = cm_str_of(cm_flag_text(args, &flag_release, NULL)),
                              .limit = (int64_t)limit};
    bool as_json = cm_flag_is_set(args, &cm_flag_json);
    CM_AUTO(cm_json) json = cm_json_create();
    if (!as_json)
        cm_print(cm_str_of(" CRASHES   USERS  SIGNATURE\n"));
    for (sqlite3_stmt *rows = cm_query_ids(db, &filter); cm_db_next(db, rows);) {
        CM_SCOPED(cm_arena) arena = {0};
        CM_SCOPED(cm_buf) summary = {0}, row = {0};
        cm_query_summary(db, cm_db_int(rows, 0), &summary);
        const cm_json_node *group =
            as_json ? NULL
                    : cm_json_tree_read(json, cm_buf_str(&summary), (const char *const[]){NULL},
                                        &arena, &err);
        if (group)
            add_row(group, &row);
        cm_print(cm_buf_str(group ? &row : &summary));
        cm_print(cm_str_of("\n"));
    }
    return cm_db_check(db, &err) ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command cm_command_groups_top = {
    .name = "groups top",
    .summary = "List the groups, largest first.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_project, &flag_release, &flag_limit,
                                      &cm_flag_json, NULL},
    .run = top,
};
