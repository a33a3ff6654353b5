#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "cli/groups_flags.h"
#include "cli/intake_flags.h"
#include "cli/queue_flags.h"
#include "cli/settings.h"
#include "cli/signals.h"
#include "cli/source_flags.h"
#include "cli/worker_flags.h"
#include "commands/commands.h"
#include "groups/web/page_server.h"
#include "http/listen_socket.h"
#include "process/heap.h"
#include "queue/local/local.h"
#include "run/counting.h"
#include "run/first_steps.h"
#include "run/folder.h"
#include "run/pipeline_child.h"
#include "run/supervisor.h"

static const cm_flag flag_listen = {"listen", "HOST:PORT",
                                    .help = "where reports and symbols come in (:8080)"};
static const cm_flag flag_page_listen = {"page-listen", "HOST:PORT",
                                         .help = "where the page is served (:8090)"};
static const cm_flag flag_intake_url = {
    "intake-url", "URL", .help = "where clients reach --listen, for the first steps"};
static const cm_flag flag_data_size = {"data-size", "MIB",
                                       .help = "the most that the folder takes (10240)"};
static const cm_flag flag_pipeline_of = {
    "pipeline-of", "PID", .help = "internal: be the pipeline's process of this 'run'"};

static const cm_flag *const secret_flags[CM_SECRET_COUNT] = {
    &cm_flag_user_key, &cm_flag_upload_token, &cm_flag_write_token, &cm_flag_client_key};

typedef struct {
    cm_arguments args; // With what the folder implies.
    cm_stop *stop;
    const char *folder;
    cm_local_config local;
    cm_secrets secrets;
    cm_setup setup;
    cm_worker_config worker;
    cm_counting_config counting_config;
    cm_counting *counting;
    cm_intake_config intake_config;
    cm_intake *intake;
    char *intake_url;
    cm_buf page_steps;
    cm_access access;
    cm_page_server *page;
} session;

static void session_deinit(session *run) {
    cm_stop_request(run->stop);
    cm_intake_destroy(run->intake);
    cm_intake_config_deinit(&run->intake_config);
    cm_page_server_destroy(run->page);
    cm_access_deinit(&run->access);
    cm_counting_destroy(run->counting);
    cm_queue_destroy(run->worker.queue);
    cm_downloads_destroy(run->worker.downloads);
    cm_setup_deinit(&run->setup);
    free(run->intake_url);
    cm_buf_deinit(&run->page_steps);
    cm_arguments_deinit(&run->args);
}

static const char *imply_path(session *run, const cm_flag *flag, const char *name) {
    char *path = cm_format("%s/%s", run->folder, name);
    const char *kept = cm_arguments_default(&run->args, flag, path);
    free(path);
    return kept;
}

// What both processes read first. It changes nothing on disk.
static bool read_flags(session *run, cm_error *err) {
    const cm_arguments *args = &run->args;
    cm_counting_config *counting = &run->counting_config;
    uint64_t mib = 10240;
    if (!cm_flag_number(args, &flag_data_size, 64, 1 << 30, &mib, err))
        return false;
    counting->settings.results_mib = CM_MIN(CM_DEFAULT_RESULTS_MIB, mib / 8);
    if (!cm_worker_config_from_flags(args, &run->worker, err) ||
        !cm_counting_from_flags(args, &counting->settings, &run->args.arena, err) ||
        !cm_flag_is_web_address(args, &flag_intake_url, err))
        return false;
    run->local = (cm_local_config){run->folder, mib << 20};
    run->worker.queue = counting->queue = cm_local_queue_create(&run->local);
    run->worker.settings = &run->setup.settings;
    counting->db_path = imply_path(run, &cm_flag_db, CM_GROUPS_FILE);
    imply_path(run, &cm_flag_store, CM_STORE_FOLDER);
    return true;
}

static int be_pipeline(session *run) {
    uint64_t parent = 0;
    cm_error err;
    if (!cm_flag_number(&run->args, &flag_pipeline_of, 1, INT32_MAX, &parent, &err))
        return cm_exit_with(&err);
    if (!cm_pipeline_child_attach((pid_t)parent))
        return CM_EXIT_FAILED;
    cm_heap_keep_freed();
    if (!cm_setup_init(&run->setup, &run->args, &err) ||
        !cm_downloads_from_flags(&run->args, run->stop, &run->worker.downloads, &err))
        return cm_exit_with(&err);
    run->worker.child_environment = cm_child_environment(&run->args, &run->args.arena);
    return cm_exit_after_work(cm_pipeline_child_run(&run->worker, run->stop, &err), &err);
}

// A flag or a variable hides the file's secret.
static bool take_secrets(session *run, cm_error *err) {
    cm_secrets given;
    for (cm_secret each = 0; each < CM_SECRET_COUNT; each++)
        given.values[each] = cm_flag_text(&run->args, secret_flags[each], NULL);
    if (!cm_secrets_complete(run->folder, &given, &run->secrets, &run->args.arena, err))
        return false;
    const char *user_key = given.values[CM_USER_KEY];
    if (user_key && strcmp(user_key, run->secrets.values[CM_USER_KEY]) != 0)
        cm_log(CM_LOG_WARNING,
               "--user-key differs from that in %s/" CM_SECRETS_FILE
               ", and with two keys one person counts as two users",
               run->folder);
    for (cm_secret each = 0; each < CM_SECRET_COUNT; each++)
        run->secrets.values[each] =
            cm_arguments_default(&run->args, secret_flags[each], run->secrets.values[each]);
    return true;
}

static bool open_folder(session *run, cm_error *err) {
    cm_folder_await_room(run->folder, run->stop);
    if (!cm_folder_make(run->folder, err) || !cm_folder_claim(run->folder, err) ||
        !take_secrets(run, err))
        return false;
    CM_AUTO(cm_store) store = cm_store_from_flags(&run->args, err);
    return store && cm_store_prepare(store, err) && cm_setup_init(&run->setup, &run->args, err);
}

static bool start_intake(session *run, cm_error *err) {
    cm_intake_config *config = &run->intake_config;
    if (!cm_intake_config_init(config, &run->args, &run->setup.settings, run->stop, err))
        return false;
    const cm_report_sink_config sink = {cm_local_queue_create(&run->local), .is_local = true};
    config->address = cm_flag_text(&run->args, &flag_listen, ":8080");
    config->services.sink = cm_report_sink_create(&sink, run->stop, err);
    run->intake = config->services.sink ? cm_intake_create(config, run->stop, err) : NULL;
    if (!run->intake)
        return false;
    cm_str url = cm_str_trim_end(cm_str_of(cm_flag_text(&run->args, &flag_intake_url, NULL)), "/");
    run->intake_url = url.size ? cm_format("%.*s", (int)url.size, url.data)
                               : cm_listen_url(config->key_file ? "https" : "http", config->address,
                                               cm_intake_port(run->intake));
    return true;
}

// Secrets are shown only on a terminal, because any other output may be a log.
static void print_first_steps(const session *run, const char *page_url) {
    CM_SCOPED(cm_buf) text = {0};
    cm_buf_add(&text, "\n");
    cm_first_steps_write(run->folder, run->intake_url, isatty(STDOUT_FILENO) ? &run->secrets : NULL,
                         &text);
    cm_buf_printf(&text, "See the crashes:\n  %s\n\n", page_url);
    cm_file_write_all(STDOUT_FILENO, cm_buf_str(&text)); // It serves even if no one reads this.
}

static bool start_page(session *run, cm_error *err) {
    cm_counting_settings *settings = &run->counting_config.settings;
    cm_first_steps_write(run->folder, run->intake_url, NULL, &run->page_steps);
    const cm_page_server_config config = {
        .db_path = run->counting_config.db_path,
        .address = cm_flag_text(&run->args, &flag_page_listen, ":8090"),
        .flag_name = flag_page_listen.name,
        .page_url = settings->marks.page_url,
        .access = &run->access,
        .store = run->setup.settings.store,
        .advice = {cm_buf_cstr(&run->page_steps), .store = run->intake_url, .is_run = true}};
    run->page = cm_access_from_flags(&run->args, &run->access, err)
                    ? cm_page_server_create(&config, err)
                    : NULL;
    if (!run->page)
        return false;
    char *url = cm_listen_url("http", config.address, cm_page_server_port(run->page));
    settings->marks.page_url = settings->delivery.page_url =
        cm_arguments_default(&run->args, &cm_flag_page_url, url);
    free(url);
    return true;
}

static bool start(session *run, cm_error *err) {
    if (!open_folder(run, err))
        return false;
    CM_AUTO(cm_db) db = cm_db_create(run->counting_config.db_path, CM_DB_CREATE, err);
    if (!db || !start_intake(run, err) || !start_page(run, err))
        return false;
    run->counting = cm_counting_create(&run->counting_config, err);
    return run->counting != NULL;
}

// The first steps are pasted elsewhere, so the path must be whole.
static const char *whole_path(cm_arguments *args) {
    cm_str given = cm_str_of(cm_flag_text(args, &cm_flag_data, ""));
    char *here = cm_str_starts(given, "/") ? NULL : get_current_dir_name();
    char *path = cm_format("%s%s%s", here ? here : "", here ? "/" : "", given.data);
    cm_str kept = cm_arena_copy(&args->arena,
                                cm_str_or(cm_str_trim_end(cm_str_of(path), "/"), cm_str_of("/")));
    free(here);
    free(path);
    return kept.data;
}

static int run_all(const cm_arguments *args) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); // A core file would hold reports.
    CM_SCOPED(session)
    run = {cm_arguments_copy(args), .stop = cm_stop_on_signals(CM_STOP_CUTS_REQUESTS)};
    run.folder = whole_path(&run.args);
    cm_error err;
    if (!read_flags(&run, &err))
        return cm_exit_with(&err);
    if (cm_flag_is_set(args, &flag_pipeline_of))
        return be_pipeline(&run);
    if (!start(&run, &err))
        return cm_exit_with(&err);
    print_first_steps(&run, run.counting_config.settings.marks.page_url);
    cm_supervise_pipeline(cm_child_environment(&run.args, &run.args.arena), run.stop);
    return CM_EXIT_DONE;
}

const cm_command cm_command_run = {
    .name = "run",
    .summary =
        "Run everything on one machine, with no Kafka.\n"
        "It takes reports and symbols, groups the crashes, sends alerts and serves the page.",
    .flags =
        (const cm_flag *const[]){&cm_flag_data, &flag_data_size, &flag_listen, &flag_intake_url,
                                 &flag_page_listen, CM_COUNTING_FLAGS, CM_ACCESS_FLAGS,
                                 CM_INTAKE_FLAGS, CM_RESULT_FLAGS, CM_SOURCE_FLAGS, CM_REDIS_FLAGS,
                                 &cm_flag_threads, &cm_flag_metrics, &cm_flag_hang_timeout,
                                 &flag_pipeline_of, NULL},
    .run = run_all,
};
