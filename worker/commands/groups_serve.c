#include "cli/groups_flags.h"
#include "cli/signals.h"
#include "commands/commands.h"
#include "groups/web/page_server.h"

static const cm_flag flag_listen = {"listen", "HOST:PORT", "where the page is served",
                                    .is_required = true};

static int serve(const cm_arguments *args) {
    const cm_page_server_config config = {.db_path = cm_flag_text(args, &cm_flag_db, ""),
                                          .address = cm_flag_text(args, &flag_listen, ""),
                                          .flag_name = flag_listen.name,
                                          .page_url = cm_flag_text(args, &cm_flag_page_url, NULL)};
    const cm_stop *stop = cm_stop_on_signals(CM_STOP_CUTS_REQUESTS);
    cm_error err;
    cm_page_server *server = cm_page_server_create(&config, &err);
    if (!server)
        return cm_exit_with(&err);
    cm_stop_await(stop);
    cm_page_server_destroy(server);
    return CM_EXIT_DONE;
}

const cm_command cm_command_groups_serve = {
    .name = "groups serve",
    .summary = "Serve a read-only page of the groups, and the same data as JSON.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_listen, &cm_flag_page_url, NULL},
    .run = serve,
};
