#include "groups/web/page_server.h"

#include <errno.h>
#include <microhttpd.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/log.h"
#include "groups/web/api.h"
#include "groups/web/pages.h"
#include "http/health.h"
#include "http/host_check.h"
#include "http/listen_socket.h"
#include "http/router.h"
#include "http/server.h"
#include "process/refusal.h"

enum { QUERIES_AT_ONCE = 4, MOST_CONNECTIONS = 512, MOST_ROWS = 1000, MOST_HOURS = 366 * 24 };

struct cm_page_server {
    cm_page_server_config config;
    cm_http_server *http;
    cm_host host; // Of the page's URL.
    sem_t queries;
};

typedef enum { GROUP_LIST, GROUP_DETAILS, FAMILY_DETAILS, FAILURE_LIST, HELPERS, NO_ROUTE } route;

static bool asks_for(const cm_request *request, const char *pattern) {
    return cm_route_matches(pattern, cm_str_of(request->path), NULL);
}

static route route_of(const cm_request *request) {
    static const char *const paths[NO_ROUTE][2] = {
        [GROUP_LIST] = {"/", "/api/groups"},
        [GROUP_DETAILS] = {"/group", "/api/group"},
        [FAMILY_DETAILS] = {"/family", "/api/family"},
        [FAILURE_LIST] = {"/failures", "/api/failures"},
        [HELPERS] = {"/helpers", "/api/helpers"},
    };
    route each = GROUP_LIST;
    while (each < NO_ROUTE && !asks_for(request, paths[each][0]) &&
           !asks_for(request, paths[each][1]))
        each++;
    return each;
}

static bool wants_json(const cm_request *request) {
    return cm_str_starts(cm_str_of(request->path + strspn(request->path, "/")), "api/");
}

// Unlike cm_request_query, it keeps a NUL, which a project's name may hold.
static cm_str parameter(const cm_request *request, const char *name) {
    cm_str value = {0};
    MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name, strlen(name),
                                  &value.data, &value.size);
    return value;
}

// These two leave an error in `err` if the parameter is wrong.
static int64_t read_number(const cm_request *request, const char *name, int least, int most,
                           int64_t otherwise, cm_error *err) {
    cm_str text = parameter(request, name);
    uint64_t number = (uint64_t)otherwise;
    bool is_number = !text.size || cm_str_to_decimal(text, &number);
    if (!err->code && (!is_number || number < (uint64_t)least || number > (uint64_t)most))
        cm_error_set(err, CM_USAGE, "%s takes a whole number from %d to %d", name, least, most);
    return (int64_t)number;
}

static cm_str read_choice(const cm_request *request, const char *name, const char *choices,
                          cm_error *err) {
    cm_str value = parameter(request, name);
    for (cm_str rest = cm_str_of(choices); rest.size;)
        if (cm_str_equal(cm_str_cut(&rest, ", "), value))
            return value;
    if (!err->code && value.size)
        cm_error_set(err, CM_USAGE, "%s takes one of: %s", name, choices);
    return value;
}

static bool read_filter(const cm_request *request, cm_filter *filter, cm_error *err) {
    *filter = (cm_filter){.project = parameter(request, "project"),
                          .release = parameter(request, "release"),
                          .family = parameter(request, "family"),
                          .words = cm_str_trim(parameter(request, "q")),
                          .id = parameter(request, "id")};
    err->code = CM_OK;
    filter->mark = read_choice(request, "mark", "new, spiking, back", err);
    filter->sort = read_choice(request, "sort", "count, users, last_seen, first_seen", err);
    filter->fold = read_choice(request, "fold", "family, none", err);
    filter->folds = filter->fold.size ? cm_str_is(filter->fold, "family") : !wants_json(request);
    filter->trend_hours = read_number(request, "hours", 1, MOST_HOURS, CM_DEFAULT_TREND_HOURS, err);
    filter->limit = read_number(request, "limit", 1, MOST_ROWS, CM_DEFAULT_ROWS, err);
    filter->offset = read_number(request, "offset", 0, INT32_MAX, 0, err);
    return !err->code;
}

// Returns false if the filter names a group that is not there.
static bool write_reply(const cm_page_server *self, cm_db *db, route asked, const cm_filter *filter,
                        cm_request *request) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_buf *out = &request->reply;
    if (asked == GROUP_LIST) {
        cm_group_list list = cm_query_group_list(db, filter, &arena);
        if (wants_json(request))
            cm_json_append(out, cm_api_group_list(&list, filter));
        else
            cm_page_group_list(&list, filter, self->config.first_steps, out);
    } else if (asked == FAILURE_LIST) {
        cm_failure_list list = cm_query_failure_list(db, filter, &arena);
        if (wants_json(request))
            cm_json_append(out, cm_api_failure_list(&list));
        else
            cm_page_failure_list(&list, filter, out);
    } else if (asked == HELPERS) {
        cm_helpers helpers = cm_query_helpers(db, filter->project, &arena);
        if (wants_json(request))
            cm_json_append(out, cm_api_helpers(&helpers));
        else
            cm_page_helpers(&helpers, filter, out);
    } else if (asked == FAMILY_DETAILS) {
        cm_family_details details = cm_query_family_details(db, filter, &arena);
        if (!details.family.group.id)
            return false;
        if (wants_json(request))
            cm_json_append(out, cm_api_family_details(&details, filter));
        else
            cm_page_family_details(&details, filter, out);
    } else {
        cm_group_details details = cm_query_group_details(db, filter, &arena);
        if (!details.group.id)
            return false;
        if (wants_json(request))
            cm_json_append(out, cm_api_group_details(&details));
        else
            cm_page_group_details(&details, filter, out);
    }
    return true;
}

// Each request opens the database, which is cheap, and lets the file appear or be replaced.
static bool look_up(const cm_page_server *self, cm_request *request, cm_error *err) {
    route asked = route_of(request);
    // A page's links are relative, so a slash after its name would break them.
    bool is_folder = cm_str_ends(cm_str_of(request->path), "/") && !wants_json(request);
    if (asked == NO_ROUTE || (asked != GROUP_LIST && is_folder))
        return cm_fail(err, CM_NOT_FOUND, "there is no such page");
    cm_filter filter;
    if (!read_filter(request, &filter, err))
        return false;
    CM_AUTO(cm_db) db = cm_db_create(self->config.db_path, CM_DB_READ_OR_EMPTY, err);
    if (!db)
        return false;
    bool is_found = write_reply(self, db, asked, &filter, request);
    if (!is_found)
        cm_error_set(err, CM_NOT_FOUND,
                     "there is no such %s; its crashes may have moved or expired",
                     asked == FAMILY_DETAILS ? "family" : "group");
    return cm_db_check(db, err) && is_found;
}

static void refuse(cm_request *request, unsigned status, const cm_error *err) {
    request->status = status;
    request->reply.size = 0;
    if (wants_json(request))
        cm_json_append(&request->reply,
                       cm_refusal_to_json(cm_code_name(err->code), err->text, false, NULL));
    else
        cm_page_fault(MHD_get_reason_phrase_for(status), err->text, &request->reply);
}

static void answer_query(cm_page_server *self, cm_request *request) {
    cm_error err;
    TEMP_FAILURE_RETRY(sem_wait(&self->queries));
    bool ok = look_up(self, request, &err);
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
    cm_page_server *self = server;
    cm_str host = cm_request_header(request, "Host");
    bool is_read = cm_request_allow_methods(request, "GET, HEAD");
    cm_request_succeed(request, wants_json(request) ? CM_TYPE_JSON : "text/html; charset=utf-8");
    if (!is_read) {
        refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED,
               &(cm_error){CM_USAGE, .text = "only GET is allowed"});
    } else if (asks_for(request, "/healthz") || asks_for(request, "/readyz")) {
        cm_health_answer(request, NULL);
    } else if (cm_host_is_allowed(host, &self->host)) {
        answer_query(self, request);
    } else {
        cm_error err;
        cm_error_set(&err, CM_USAGE,
                     "the page does not answer to the name '%.*s'; if that name is yours, give "
                     "the page's address as --page-url or CRASHMILL_PAGE_URL",
                     CM_STR_ARG(host));
        refuse(request, MHD_HTTP_FORBIDDEN, &err);
    }
}

static bool start(cm_page_server *self, cm_error *err) {
    static const char *const headers[][2] = {
        {"Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
                                    "form-action 'self'; base-uri 'none'"},
        {"Cache-Control", "no-store"},
        {NULL, NULL},
    };
    const cm_page_server_config *config = &self->config;
    if (config->page_url && !cm_host_from_url(config->page_url, &self->host))
        return cm_fail(err, CM_USAGE, "--page-url takes an http:// or https:// URL");
    CM_AUTO(cm_db) db = cm_db_create(config->db_path, CM_DB_READ_OR_EMPTY, err);
    if (!db) // A wrong file is refused now.
        return false;
    sem_init(&self->queries, 0, QUERIES_AT_ONCE);
    const cm_http_config http = {.address = config->address,
                                 .flag_name = config->flag_name,
                                 .handler.answer = answer,
                                 .context = self,
                                 .most_connections = MOST_CONNECTIONS,
                                 .timeout_ms = CM_HTTP_TIMEOUT_MS,
                                 .headers = headers};
    self->http = cm_http_server_create(&http, err);
    return self->http != NULL;
}

cm_page_server *cm_page_server_create(const cm_page_server_config *config, cm_error *err) {
    cm_page_server *self = cm_alloc(1, sizeof *self);
    self->config = *config;
    if (!start(self, err)) {
        free(self);
        return NULL;
    }
    if (access(config->db_path, F_OK) != 0)
        cm_log(CM_LOG_WARNING, "there is no database at %s yet: 'crashmill groups ingest' makes it",
               config->db_path);
    char *url = cm_listen_url("http", config->address, cm_page_server_port(self));
    cm_log(CM_LOG_INFO, "serving groups at %s/", url);
    free(url);
    return self;
}

void cm_page_server_destroy(cm_page_server *server) {
    if (server)
        cm_http_server_destroy(server->http);
    free(server);
}

int cm_page_server_port(const cm_page_server *server) { return cm_http_server_port(server->http); }
