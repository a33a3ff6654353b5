#include "cli/groups_flags.h"
#include "cli/signals.h"
#include "commands/commands.h"
#include "groups/web/page_server.h"

static const cm_flag flag_listen = {"listen", "HOST:PORT", "where the page is served",
                                    .is_required = true};
static const cm_flag flag_page_url = {
    "page-url", "URL", .help = "where people open the page, if not at localhost or an IP address"};

static int serve(const cm_arguments *args) {
    const cm_page_server_config config = {.db_path = cm_flag_text(args, &cm_flag_db, ""),
                                          .address = cm_flag_text(args, &flag_listen, ""),
                                          .page_url = cm_flag_text(args, &flag_page_url, NULL)};
    const cm_stop *stop = cm_stop_on_signals(CM_STOP_CUTS_REQUESTS);
    cm_error err;
    return cm_page_server_run(&config, stop, &err) ? CM_EXIT_DONE : cm_exit_with(&err);
}

const cm_command cm_command_groups_serve = {
    .name = "groups serve",
    .summary = "Serve a read-only page of the groups, and the same data as JSON.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_listen, &flag_page_url, NULL},
    .run = serve,
};
