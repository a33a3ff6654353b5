#include <microhttpd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/listen.h"
#include "cli/stop.h"
#include "commands.h"
#include "groups/pages.h"

static const cm_flag flag_listen = {"listen", "HOST:PORT", "where the page is served",
                                    .is_required = true};

enum { THREADS = 4, IDLE_SECONDS = 30, MOST_ROWS = 1000, MOST_HOURS = 366 * 24 };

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

static unsigned refuse(unsigned status, const cm_error *err, bool as_json, cm_buf *out) {
    out->size = 0;
    if (as_json) {
        cm_text_open_json_error(out, cm_code_name(err->code), err->text);
        cm_buf_add(out, "}}");
    } else {
        cm_page_fault(MHD_get_reason_phrase_for(status), err->text, out);
    }
    return status;
}

static unsigned route(const char *db_path, struct MHD_Connection *connection, const char *method,
                      const char *path, bool as_json, cm_buf *out) {
    cm_error err;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(MHD_HTTP_METHOD_NOT_ALLOWED,
                      &(cm_error){CM_USAGE, .text = "only GET is allowed"}, as_json, out);
    if (strcmp(path, "/healthz") == 0 || strcmp(path, "/readyz") == 0) {
        cm_buf_add(out, "ok\n");
        return MHD_HTTP_OK;
    }
    if (look_up(db_path, connection, path, out, &err))
        return MHD_HTTP_OK;
    if (err.code == CM_USAGE || err.code == CM_NOT_FOUND)
        return refuse(err.code == CM_USAGE ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_NOT_FOUND, &err,
                      as_json, out);
    cm_log(CM_LOG_ERROR, "%s", err.text);
    cm_error_set(&err, CM_UNAVAILABLE, "the database cannot be read; the server's log says why");
    return refuse(MHD_HTTP_SERVICE_UNAVAILABLE, &err, as_json, out);
}

// NOLINTBEGIN(readability-non-const-parameter): the type is libmicrohttpd's.
static enum MHD_Result answer(void *db_path, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state) {
    // NOLINTEND(readability-non-const-parameter)
    static const char *const headers[][2] = {
        {"Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
                                    "form-action 'self'; base-uri 'none'"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cache-Control", "no-store"},
        {"Allow", "GET, HEAD"},
    };
    (void)version;
    (void)upload;
    (void)upload_size;
    (void)state;
    CM_SCOPED(cm_buf) body = {0};
    bool as_json = cm_str_starts(cm_str_of(path), "/api/");
    unsigned status = route(db_path, connection, method, path, as_json, &body);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, body.data, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "Content-Type",
                            as_json ? "application/json" : "text/html; charset=utf-8");
    for (size_t i = 0; i < CM_COUNT(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static void announce(const char *address, int port) {
    cm_host host = {0};
    cm_host_parse(cm_str_of(address), &host);
    cm_log(CM_LOG_INFO,
           strchr(host.name, ':') ? "serving groups at http://[%s]:%d/"
                                  : "serving groups at http://%s:%d/",
           *host.name ? host.name : "127.0.0.1", port);
}

static int serve(const cm_arguments *args) {
    const char *path = cm_flag_text(args, &cm_flag_db, ""),
               *address = cm_flag_text(args, &flag_listen, "");
    cm_error err;
    cm_db *db = cm_db_create(path, CM_DB_READ_OR_EMPTY, &err);
    int port, fd = db ? cm_listen(address, flag_listen.name, &port, &err) : -1;
    cm_db_destroy(db);
    if (fd < 0)
        return cm_exit_with(&err);
    if (access(path, F_OK) != 0)
        cm_log(CM_LOG_WARNING, "there is no database at %s yet: 'crashmill groups ingest' makes it",
               path);
    cm_stop_on_signals(CM_STOP_CUTS_REQUESTS);
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, (void *)path,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_THREAD_POOL_SIZE, (unsigned)THREADS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!daemon) {
        cm_error_set(&err, CM_UNAVAILABLE, "cannot serve on %s", address);
        return cm_exit_with(&err);
    }
    announce(address, port);
    while (!cm_stop_is_requested())
        cm_clock_sleep_ms(50);
    MHD_stop_daemon(daemon);
    return CM_EXIT_DONE;
}

const cm_command cm_command_groups_serve = {
    .name = "groups serve",
    .summary = "Serve a read-only page of the groups, and the same data as JSON.",
    .flags = (const cm_flag *const[]){&cm_flag_db, &flag_listen, NULL},
    .run = serve,
};
