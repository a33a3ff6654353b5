#include "groups/web/page_server.h"

#include <errno.h>
#include <microhttpd.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/json_out.h"
#include "base/log.h"
#include "groups/web/parameters.h"
#include "groups/web/routes.h"
#include "http/health.h"
#include "http/host_check.h"
#include "http/listen_socket.h"
#include "http/router.h"
#include "http/server.h"
#include "process/refusal.h"

enum { QUERIES_AT_ONCE = 4, MOST_CONNECTIONS = 512, LARGEST_BODY = 128 << 10 };

struct cm_page_server {
    cm_page_server_config config;
    cm_http_server *http;
    cm_host host; // Of the page's URL.
    sem_t queries;
};

typedef struct {
    const char *page, *api; // The page's path has no slash. The other may be NULL.
    cm_route_step *view, *edit;
    bool guards_view, guards_edit;
} route;

static const route routes[] = {
    {"", "/api/groups", .view = cm_view_groups},
    {"group", "/api/group", .view = cm_view_group},
    {"family", "/api/family", cm_view_family, cm_edit_family, .guards_edit = true},
    {"crash", "/api/crash", .view = cm_view_crash},
    {"report", "/api/report", cm_view_report, .guards_view = true},
    {"releases", "/api/releases", .view = cm_view_releases},
    {"failures", "/api/failures", .view = cm_view_failures},
    {"helpers", "/api/helpers", .view = cm_view_helpers},
    {"project", "/api/project", cm_view_project, cm_edit_project, .guards_edit = true},
    {"login", .view = cm_view_login, .edit = cm_edit_login},
    {"logout", .view = cm_view_login, .edit = cm_edit_logout},
};

static bool asks_for(const cm_request *request, const char *pattern) {
    return pattern && cm_route_matches(pattern, cm_str_of(request->path), NULL);
}

static cm_str bare_path(const cm_request *request) {
    return cm_str_of(request->path + strspn(request->path, "/"));
}

// A page's links are relative, so a slash after its name would break them.
static const route *route_of(const cm_request *request) {
    for (size_t i = 0; i < CM_COUNT(routes); i++)
        if (cm_str_is(bare_path(request), routes[i].page) || asks_for(request, routes[i].api))
            return &routes[i];
    return NULL;
}

static bool forbid(cm_visit *visit, unsigned status, const char *why, cm_error *err) {
    visit->request->status = status;
    return cm_fail(err, CM_USAGE, "%s", why);
}

static bool check_writer(cm_visit *visit, cm_error *err) {
    const cm_access *access = visit->page.config->access;
    if (visit->page.visitor.may_write)
        return true;
    if (access->tokens.count)
        return forbid(visit, MHD_HTTP_UNAUTHORIZED,
                      "this needs the write token, as a login or as 'Authorization: Bearer TOKEN'",
                      err);
    return forbid(visit, MHD_HTTP_FORBIDDEN,
                  access->user_header
                      ? "the login proxy named no user"
                      : "this page only reads; start it with --write-token or --user-header",
                  err);
}

// Each request opens the database, which is cheap, and lets the file appear or be replaced.
static bool run_view(const route *asked, cm_visit *visit, cm_error *err) {
    cm_page *page = &visit->page;
    CM_AUTO(cm_db) db = cm_db_create(page->config->db_path, CM_DB_READ_OR_EMPTY, err);
    if (!db || !cm_selection_init(&visit->selection, db, &page->filter, page->arena, err))
        return false;
    page->filter.project = visit->selection.filter.project;
    if (!visit->wants_json)
        page->choices = cm_query_choices(&visit->selection);
    bool ok = asked->view(visit, err);
    return cm_db_check(db, err) && ok;
}

static bool follow(cm_page_server *self, const route *asked, cm_visit *visit, cm_error *err) {
    cm_request *request = visit->request;
    cm_filter *filter = &visit->page.filter;
    if (!cm_request_allow_methods(request, asked->edit ? "GET, HEAD, POST" : "GET, HEAD"))
        return cm_fail(err, CM_USAGE, "this route takes only %s", request->allowed_methods);
    if (!cm_parameters_read_filter(request, filter, err) || !cm_filter_check(filter, err))
        return false;
    visit->page.path = asked->page;
    filter->is_for_page = !visit->wants_json;
    filter->folds = filter->fold.size ? cm_str_is(filter->fold, "family") : filter->is_for_page;
    bool is_edit = asked->edit && strcmp(request->method, "POST") == 0;
    if (is_edit && cm_access_is_cross_site(request, self->config.page_url))
        return forbid(
            visit, MHD_HTTP_FORBIDDEN,
            "the form came from another site; if it was this one, give its address as --page-url",
            err);
    if (((is_edit ? asked->guards_edit : asked->guards_view) && !check_writer(visit, err)) ||
        (is_edit && !asked->edit(visit, err)))
        return false;
    if (request->status == MHD_HTTP_SEE_OTHER)
        return true;
    TEMP_FAILURE_RETRY(sem_wait(&self->queries));
    bool ok = run_view(asked, visit, err);
    sem_post(&self->queries);
    return ok;
}

static bool serve(cm_page_server *self, cm_visit *visit, cm_error *err) {
    cm_str host = cm_request_header(visit->request, "Host");
    if (!cm_host_is_allowed(host, &self->host)) {
        visit->request->status = MHD_HTTP_FORBIDDEN;
        return cm_fail(err, CM_USAGE,
                       "the page does not answer to the name '%.*s'; if that name is yours, give "
                       "the page's address as --page-url or CRASHMILL_PAGE_URL",
                       CM_STR_ARG(host));
    }
    const route *asked = route_of(visit->request);
    return asked ? follow(self, asked, visit, err)
                 : cm_fail(err, CM_NOT_FOUND, "there is no such page");
}

static const char *type_of(const cm_visit *visit) {
    return visit->wants_json ? CM_TYPE_JSON : "text/html; charset=utf-8";
}

static void refuse(cm_visit *visit, cm_error *err) {
    cm_request *request = visit->request;
    if (err->code != CM_USAGE && err->code != CM_NOT_FOUND) {
        cm_log(CM_LOG_ERROR, "%s", err->text);
        cm_error_set(err, CM_UNAVAILABLE, "the database cannot be used; the server's log says why");
    }
    if (request->status == MHD_HTTP_OK)
        request->status = err->code == CM_USAGE       ? MHD_HTTP_BAD_REQUEST
                          : err->code == CM_NOT_FOUND ? MHD_HTTP_NOT_FOUND
                                                      : MHD_HTTP_SERVICE_UNAVAILABLE;
    request->reply.size = 0;
    request->reply_type = type_of(visit);
    if (visit->wants_json)
        cm_json_append(&request->reply,
                       cm_refusal_to_json(cm_code_name(err->code), err->text, false, NULL));
    else
        cm_page_fault(&visit->page, MHD_get_reason_phrase_for(request->status), err->text);
}

static bool receive(void *server, cm_request *request, cm_str bytes) {
    (void)server;
    cm_buf_add_str(&request->body, bytes);
    return request->body.size <= LARGEST_BODY ||
           cm_request_refuse_as(request, MHD_HTTP_CONTENT_TOO_LARGE,
                                "a change is at most %d bytes long", LARGEST_BODY);
}

static void answer(void *server, cm_request *request) {
    cm_page_server *self = server;
    if (asks_for(request, "/healthz") || asks_for(request, "/readyz")) {
        if (cm_request_allow_methods(request, "GET, HEAD"))
            cm_health_answer(request, NULL);
        return;
    }
    CM_SCOPED(cm_arena) arena = {0};
    cm_visit visit = {request, cm_str_starts(bare_path(request), "api/"),
                      .page = {&request->reply, &arena, &self->config, "",
                               .visitor = cm_access_identify(self->config.access, request)}};
    cm_request_succeed(request, type_of(&visit));
    cm_error err;
    if (!serve(self, &visit, &err))
        refuse(&visit, &err);
}

static bool start(cm_page_server *self, cm_error *err) {
    static const char *const headers[][2] = {
        {"Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
                                    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"},
        {"Referrer-Policy", "same-origin"},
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
                                 .handler = {answer, .receive = receive},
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
