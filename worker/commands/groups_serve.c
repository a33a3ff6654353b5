#include "cli/groups_flags.h"
#include "cli/queue_flags.h"
#include "cli/signals.h"
#include "commands/commands.h"
#include "groups/web/page_server.h"
#include "http/client.h"

static const cm_flag flag_listen = {"listen", "HOST:PORT", "where the page is served",
                                    .is_required = true};
static const cm_flag flag_store = {
    "store", "DIR|URL", .help = "the workers' store, for source text and for the commands shown"};
static const cm_flag flag_brokers = {"brokers", "HOST:PORT",
                                     .help = "their Kafka, for those commands"};

static const char *without_secrets(const char *location, cm_arena *arena) {
    if (!location || !cm_str_starts(cm_str_of(location), "http"))
        return location;
    char *shown = cm_url_without_secrets(location);
    const char *kept = cm_arena_copy(arena, cm_str_of(shown)).data;
    free(shown);
    return kept;
}

static int serve(const cm_arguments *args) {
    CM_SCOPED(cm_arena) arena = {0};
    CM_SCOPED(cm_access) access = {0};
    const char *location = cm_flag_text(args, &flag_store, NULL);
    cm_error err;
    CM_AUTO(cm_store) store = location ? cm_store_create(location, &err) : NULL;
    if (location && !store)
        return cm_exit_with(&err);
    const cm_page_server_config config = {
        .db_path = cm_flag_text(args, &cm_flag_db, ""),
        .address = cm_flag_text(args, &flag_listen, ""),
        .flag_name = flag_listen.name,
        .page_url = cm_flag_text(args, &cm_flag_page_url, NULL),
        .access = &access,
        .store = store,
        .advice = {.store = without_secrets(location, &arena),
                   .brokers = cm_flag_text(args, &flag_brokers, NULL),
                   .topic_prefix = cm_flag_text(args, &cm_flag_topic_prefix, NULL)}};
    const cm_stop *stop = cm_stop_on_signals(CM_STOP_CUTS_REQUESTS);
    cm_page_server *server =
        cm_access_from_flags(args, &access, &err) ? cm_page_server_create(&config, &err) : NULL;
    if (!server)
        return cm_exit_with(&err);
    cm_stop_await(stop);
    cm_page_server_destroy(server);
    return CM_EXIT_DONE;
}

const cm_command cm_command_groups_serve = {
    .name = "groups serve",
    .summary = "Serve the page of the groups, and the same data as JSON.\n"
               "Without --write-token or --user-header, it only reads.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_listen, &cm_flag_page_url, CM_ACCESS_FLAGS,
                                      &flag_store, &flag_brokers, &cm_flag_topic_prefix, NULL},
    .run = serve,
};
