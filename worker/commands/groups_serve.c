#include <errno.h>
#include <microhttpd.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/signals.h"
#include "commands/commands.h"
#include "groups/web/pages.h"
#include "http/health.h"
#include "http/host_check.h"
#include "http/server.h"

static const cm_flag flag_listen = {"listen", "HOST:PORT", "where the page is served",
                                    .is_required = true};
static const cm_flag flag_page_url = {
    "page-url", "URL", .help = "where people open the page, if not at localhost or an IP address"};

enum { QUERIES_AT_ONCE = 4, MOST_CONNECTIONS = 512, MOST_ROWS = 1000, MOST_HOURS = 366 * 24 };

typedef struct {
    const char *db_path;
    cm_host host; // Of --page-url.
    sem_t queries;
} page_server;

static const struct {
    const char *page_path, *json_path;
    cm_query *query;
    cm_page *page;
} routes[] = {
    {"/", "/api/groups", cm_query_groups, cm_page_groups},
    {"/group", "/api/group", cm_query_group, cm_page_group},
    {"/failures", "/api/failures", cm_query_failures, cm_page_failures},
};

static cm_str parameter(struct MHD_Connection *connection, const char *name) {
    cm_str value = {0};
    MHD_lookup_connection_value_n(connection, MHD_GET_ARGUMENT_KIND, name, strlen(name),
                                  &value.data, &value.size);
    return value;
}

static bool read_number(struct MHD_Connection *connection, const char *name, int least, int most,
                        int64_t *value, cm_error *err) {
    cm_str text = parameter(connection, name);
    uint64_t number = (uint64_t)*value;
    if (text.size &&
        (!cm_str_to_decimal(text, &number) || number < (uint64_t)least || number > (uint64_t)most))
        return cm_fail(err, CM_USAGE, "%s takes a whole number from %d to %d", name, least, most);
    *value = (int64_t)number;
    return true;
}

static bool read_choice(struct MHD_Connection *connection, const char *name, const char *choices,
                        cm_str *value, cm_error *err) {
    *value = parameter(connection, name);
    for (cm_str rest = cm_str_of(choices); rest.size;)
        if (cm_str_equal(cm_str_cut(&rest, ", "), *value))
            return true;
    return !value->size || cm_fail(err, CM_USAGE, "%s takes one of: %s", name, choices);
}

static bool read_filter(struct MHD_Connection *connection, cm_filter *filter, cm_error *err) {
    *filter = (cm_filter){.project = parameter(connection, "project"),
                          .release = parameter(connection, "release"),
                          .family = parameter(connection, "family"),
                          .words = cm_str_trim(parameter(connection, "q")),
                          .id = parameter(connection, "id"),
                          .folds = parameter(connection, "fold").size != 0,
                          .trend_hours = CM_PAGE_TREND_HOURS,
                          .limit = CM_PAGE_ROWS};
    return read_choice(connection, "mark", "new, spiking, back", &filter->mark, err) &&
           read_choice(connection, "sort", "count, users, last_seen, first_seen", &filter->sort,
                       err) &&
           read_choice(connection, "fold", "family", &(cm_str){0}, err) &&
           read_number(connection, "hours", 1, MOST_HOURS, &filter->trend_hours, err) &&
           read_number(connection, "limit", 1, MOST_ROWS, &filter->limit, err) &&
           read_number(connection, "offset", 0, INT32_MAX, &filter->offset, err);
}

static bool draw(cm_page *page, cm_str data, const cm_filter *filter, cm_buf *out, cm_error *err) {
    CM_AUTO(cm_json) json = cm_json_create();
    CM_SCOPED(cm_arena) arena = {0};
    const cm_json_node *tree =
        cm_json_tree_read(json, data, (const char *const[]){NULL}, &arena, err);
    if (tree)
        page(tree, filter, out);
    return tree != NULL;
}

// Each request opens the database, which is cheap, and lets the file appear or be replaced.
static bool look_up(const char *db_path, struct MHD_Connection *connection, const char *path,
                    cm_buf *out, cm_error *err) {
    size_t at = 0;
    while (at < CM_COUNT(routes) && strcmp(path, routes[at].page_path) != 0 &&
           strcmp(path, routes[at].json_path) != 0)
        at++;
    if (at == CM_COUNT(routes))
        return cm_fail(err, CM_NOT_FOUND, "there is no such page");
    cm_filter filter;
    CM_AUTO(cm_db)
    db = read_filter(connection, &filter, err) ? cm_db_create(db_path, CM_DB_READ_OR_EMPTY, err)
                                               : NULL;
    CM_SCOPED(cm_buf) data = {0};
    bool as_json = strcmp(path, routes[at].json_path) == 0;
    bool is_found = db && routes[at].query(db, &filter, as_json ? out : &data);
    if (!db || !cm_db_check(db, err))
        return false;
    if (!is_found)
        return cm_fail(err, CM_NOT_FOUND,
                       "there is no such group; its crashes may have moved or expired");
    return as_json || draw(routes[at].page, cm_buf_str(&data), &filter, out, err);
}

static bool wants_json(const cm_request *request) {
    return cm_str_starts(cm_str_of(request->path), "/api/");
}

static void refuse(cm_request *request, unsigned status, const cm_error *err) {
    request->status = status;
    request->reply.size = 0;
    if (wants_json(request)) {
        cm_text_open_json_error(&request->reply, cm_code_name(err->code), err->text);
        cm_buf_add(&request->reply, "}}");
    } else {
        cm_page_fault(MHD_get_reason_phrase_for(status), err->text, &request->reply);
    }
}

static void answer_query(page_server *self, cm_request *request) {
    cm_error err;
    TEMP_FAILURE_RETRY(sem_wait(&self->queries));
    bool ok = look_up(self->db_path, request->connection, request->path, &request->reply, &err);
    sem_post(&self->queries);
    if (ok)
        return;
    if (err.code == CM_USAGE || err.code == CM_NOT_FOUND) {
        refuse(request, err.code == CM_USAGE ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_NOT_FOUND, &err);
        return;
    }
    cm_log(CM_LOG_ERROR, "%s", err.text);
    cm_error_set(&err, CM_UNAVAILABLE, "the database cannot be read; the server's log says why");
    refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, &err);
}

static void answer(void *server, cm_request *request) {
    page_server *self = server;
    cm_str host = cm_request_header(request, "Host");
    bool is_read = cm_request_allow_methods(request, "GET, HEAD");
    cm_request_succeed(request, wants_json(request) ? CM_TYPE_JSON : "text/html; charset=utf-8");
    if (!is_read) {
        refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED,
               &(cm_error){CM_USAGE, .text = "only GET is allowed"});
    } else if (strcmp(request->path, "/healthz") == 0 || strcmp(request->path, "/readyz") == 0) {
        cm_health_answer(request, NULL);
    } else if (cm_host_is_allowed(host, &self->host)) {
        answer_query(self, request);
    } else {
        cm_error err;
        cm_error_set(&err, CM_USAGE,
                     "the page does not answer to the name '%.*s'; if that name is yours, give "
                     "'groups serve' the page's address as --page-url or CRASHMILL_PAGE_URL",
                     CM_STR_ARG(host));
        refuse(request, MHD_HTTP_FORBIDDEN, &err);
    }
}

static void announce(const char *address, int port) {
    cm_host host = {0};
    cm_host_parse(cm_str_of(address), &host);
    cm_log(CM_LOG_INFO,
           strchr(host.name, ':') ? "serving groups at http://[%s]:%d/"
                                  : "serving groups at http://%s:%d/",
           *host.name ? host.name : "127.0.0.1", port);
}

static cm_http_server *start(page_server *self, const cm_arguments *args, cm_error *err) {
    static const char *const headers[][2] = {
        {"Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
                                    "form-action 'self'; base-uri 'none'"},
        {"Cache-Control", "no-store"},
        {NULL, NULL},
    };
    const cm_http_config config = {.address = cm_flag_text(args, &flag_listen, ""),
                                   .flag_name = flag_listen.name,
                                   .handler.answer = answer,
                                   .context = self,
                                   .most_connections = MOST_CONNECTIONS,
                                   .timeout_ms = CM_HTTP_TIMEOUT_MS,
                                   .headers = headers};
    const char *url = cm_flag_text(args, &flag_page_url, NULL);
    if (url && !cm_host_from_url(url, &self->host)) {
        cm_error_set(err, CM_USAGE, "--page-url takes an http:// or https:// URL");
        return NULL;
    }
    CM_AUTO(cm_db) db = cm_db_create(self->db_path, CM_DB_READ_OR_EMPTY, err);
    cm_http_server *server = db ? cm_http_server_create(&config, err) : NULL;
    if (!server)
        return NULL;
    if (access(self->db_path, F_OK) != 0)
        cm_log(CM_LOG_WARNING, "there is no database at %s yet: 'crashmill groups ingest' makes it",
               self->db_path);
    announce(config.address, cm_http_server_port(server));
    return server;
}

static int serve(const cm_arguments *args) {
    page_server self = {.db_path = cm_flag_text(args, &cm_flag_db, "")};
    sem_init(&self.queries, 0, QUERIES_AT_ONCE);
    cm_stop_on_signals(CM_STOP_CUTS_REQUESTS);
    cm_error err;
    cm_http_server *server = start(&self, args, &err);
    if (!server)
        return cm_exit_with(&err);
    while (!cm_stop_is_requested(cm_process_stop()))
        cm_clock_sleep_ms(50);
    cm_http_server_destroy(server);
    return CM_EXIT_DONE;
}

const cm_command cm_command_groups_serve = {
    .name = "groups serve",
    .summary = "Serve a read-only page of the groups, and the same data as JSON.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_listen, &flag_page_url, NULL},
    .run = serve,
};
