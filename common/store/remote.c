// Files in an S3 bucket, or on a web server, which can only be read.
#include "base/clock.h"
#include "store/backend.h"
#include "store/http.h"
#include "store/s3_xml.h"

enum { PAUSE_MS = 5000, MOST_TRIES = 50, MOST_SENDS = 4, FIRST_RESEND_MS = 50 };

typedef struct {
    cm_backend backend;
    cm_http *http;
    bool is_signed, pauses;
    cm_buf root, prefix; // A file's URL is root, prefix, key and query.
    char *query;
    _Atomic int64_t paused_until_ms; // So that a store that hangs does not hold up every batch.
} remote;

static char *url_of(const remote *self, const char *key) {
    cm_buf url = {0};
    cm_buf_printf(&url, "%s/", self->root.data);
    cm_url_add_escaped(&url, cm_buf_str(&self->prefix), true);
    cm_url_add_escaped(&url, cm_str_of(key), true);
    cm_buf_add(&url, self->query);
    return (char *)cm_buf_cstr(&url);
}

static cm_str error_code_of(const cm_http_exchange *exchange) {
    cm_str reply = exchange->status / 100 == 2 ? (cm_str){0} : cm_buf_str(&exchange->reply);
    return cm_s3_take_element(&reply, "<Code>");
}

// S3 asks its clients to try these again.
static bool is_passing_fault(const cm_http_exchange *exchange) {
    long status = exchange->status;
    return (status >= 500 && status != 501) || status == 429 || status == 408 ||
           cm_str_is(error_code_of(exchange), "RequestTimeout");
}

static cm_code code_of(const cm_http_exchange *exchange) {
    static const char *const curable[] = {"NoSuchBucket", "Quota", "Expired", "Skewed", NULL};
    long status = exchange->status;
    if (is_passing_fault(exchange) || cm_str_holds_any(error_code_of(exchange), curable))
        return CM_UNAVAILABLE;
    if (status == 404 || status == 410)
        return CM_NOT_FOUND;
    return exchange->method && status >= 400 && status != 409 ? CM_DENIED : CM_UNAVAILABLE;
}

static bool check(const remote *self, const cm_http_exchange *exchange, const char *key,
                  cm_error *err) {
    if (exchange->status / 100 == 2)
        return true;
    cm_str code = error_code_of(exchange);
    *err = exchange->error;
    if (exchange->status)
        cm_error_set(err, code_of(exchange), "HTTP %ld%s%.*s", exchange->status,
                     code.size ? " " : "", CM_STR_ARG(code));
    return cm_fail_in(err, "%s/%s", self->backend.name, key);
}

static void send_all(remote *self, cm_http_exchange *exchanges, size_t count) {
    for (int64_t sends = 1, pause_ms = FIRST_RESEND_MS;; sends++, pause_ms *= 2) {
        cm_http_run(self->http, exchanges, count);
        bool sends_again = false;
        for (size_t i = 0; i < count && sends < MOST_SENDS; i++) {
            if (is_passing_fault(&exchanges[i])) {
                exchanges[i].reply.size = 0;
                exchanges[i].status = 0;
                sends_again = true;
            }
        }
        if (!sends_again)
            return;
        cm_clock_sleep_ms(pause_ms + cm_clock_wall_us() % pause_ms);
    }
}

static void take_reply(remote *self, cm_http_exchange *exchange, cm_backend_read *read) {
    read->error.code = CM_OK;
    if (check(self, exchange, read->key, &read->error)) {
        read->file = (cm_file){.bytes = cm_buf_str(&exchange->reply)};
        exchange->reply = (cm_buf){0};
    } else if (exchange->status == 403) {
        bool is_public_bucket = !self->backend.is_web_server && !self->is_signed;
        read->is_refused = true;
        read->may_be_absent =
            is_public_bucket || cm_str_is(error_code_of(exchange), "AccessDenied");
    }
}

static void read_files(cm_backend *backend, cm_backend_read *reads, size_t count) {
    remote *self = (remote *)backend;
    cm_http_exchange *exchanges = cm_alloc(count, sizeof *exchanges);
    bool is_paused = cm_clock_ms() < self->paused_until_ms;
    for (size_t i = 0; i < count; i++) {
        exchanges[i].url = url_of(self, reads[i].key);
        if (is_paused)
            cm_error_set(&exchanges[i].error, CM_UNAVAILABLE, "it did not answer a moment ago");
    }
    if (count && !is_paused)
        send_all(self, exchanges, count);
    for (size_t i = 0; i < count; i++) {
        if (self->pauses && exchanges[i].error.is_silence)
            self->paused_until_ms = cm_clock_ms() + PAUSE_MS;
        take_reply(self, &exchanges[i], &reads[i]);
        cm_http_exchange_deinit(&exchanges[i]);
    }
    free(exchanges);
}

static bool perform(remote *self, cm_http_exchange *exchange, const char *key, cm_error *err) {
    if (self->backend.is_web_server)
        return cm_fail(err, CM_USAGE,
                       "%s is a web server, which is only read, and only by id; use a folder or "
                       "s3://",
                       self->backend.name);
    exchange->url = exchange->url ? exchange->url : url_of(self, key);
    send_all(self, exchange, 1);
    return check(self, exchange, key, err);
}

static bool write_file(cm_backend *backend, const char *key, cm_str bytes, cm_error *err) {
    CM_SCOPED(cm_http_exchange) put = {.method = "PUT", .body = bytes};
    return perform((remote *)backend, &put, key, err);
}

static bool remove_file(cm_backend *backend, const char *key, cm_error *err) {
    CM_SCOPED(cm_http_exchange) removal = {.method = "DELETE"};
    return perform((remote *)backend, &removal, key, err);
}

static bool update_file(cm_backend *backend, const char *key, cm_backend_edit edit, void *context,
                        cm_error *err) {
    remote *self = (remote *)backend;
    for (int64_t tries = 1; tries <= MOST_TRIES; tries++) {
        CM_SCOPED(cm_http_exchange) get = {0};
        CM_SCOPED(cm_buf) next = {0};
        CM_SCOPED(cm_buf) condition = {0};
        bool exists = perform(self, &get, key, err);
        if ((!exists && err->code != CM_NOT_FOUND) ||
            !edit(exists ? cm_buf_str(&get.reply) : (cm_str){0}, &next, context, err))
            return false;
        cm_buf_printf(&condition, "%s: %s", exists ? "If-Match" : "If-None-Match",
                      exists ? get.etag : "*");
        CM_SCOPED(cm_http_exchange)
        put = {.method = "PUT", .body = cm_buf_str(&next), .header = cm_buf_cstr(&condition)};
        if (!next.size || perform(self, &put, key, err))
            return true;
        if (put.status != 412 && put.status != 409 && err->code != CM_NOT_FOUND)
            return false;
        cm_clock_sleep_ms(cm_clock_wall_us() % (10 * tries));
    }
    err->code = CM_UNAVAILABLE;
    return false;
}

// The parameters are in the order that signing needs.
static char *url_of_page(const remote *self, const char *folder, cm_str token) {
    cm_buf url = {0};
    cm_buf_printf(&url, "%s/?%s", self->root.data, token.size ? "continuation-token=" : "");
    cm_url_add_escaped(&url, token, false);
    cm_buf_printf(&url, "%slist-type=2&prefix=", token.size ? "&" : "");
    cm_url_add_escaped(&url, cm_buf_str(&self->prefix), false);
    cm_buf_printf(&url, "%s%%2F", folder);
    return (char *)cm_buf_cstr(&url);
}

static bool list_files(cm_backend *backend, const char *folder, cm_backend_visit visit,
                       void *context, cm_error *err) {
    remote *self = (remote *)backend;
    CM_SCOPED(cm_buf) token = {0};
    CM_SCOPED(cm_buf) text = {0};
    for (;;) {
        CM_SCOPED(cm_http_exchange) page = {.url = url_of_page(self, folder, cm_buf_str(&token))};
        if (!perform(self, &page, folder, err))
            return false;
        cm_str reply = cm_buf_str(&page.reply);
        for (cm_str rest = reply, key; (key = cm_s3_take_element(&rest, "<Key>")).size;) {
            cm_s3_unescape(key, &text);
            if (text.size > self->prefix.size &&
                !visit(cm_buf_cstr(&text) + self->prefix.size, context, err))
                return false;
        }
        if (!cm_str_holds(reply, "<IsTruncated>true"))
            return true;
        cm_s3_unescape(cm_s3_take_element(&reply, "<NextContinuationToken>"), &text);
        if (!text.size || cm_str_equal(cm_buf_str(&text), cm_buf_str(&token)))
            return cm_fail(err, CM_UNAVAILABLE, "%s/%s: the listing does not say where it goes on",
                           backend->name, folder);
        token.size = 0;
        cm_buf_add_str(&token, cm_buf_str(&text));
    }
}

// S3 refuses every request that is signed by a clock more than minutes from its own.
static bool read_clock(cm_backend *backend, int64_t *now, cm_error *err) {
    (void)backend;
    (void)err;
    *now = cm_clock_wall_us() / 1000000;
    return true;
}

static void destroy(cm_backend *backend) {
    remote *self = (remote *)backend;
    cm_http_destroy(self->http);
    cm_buf_deinit(&self->root);
    cm_buf_deinit(&self->prefix);
    free(self->query);
    free(backend->name);
    free(self);
}

static const char *variable(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static cm_str without_last_slashes(cm_str text) {
    while (cm_str_ends(text, "/"))
        text.size--;
    return text;
}

static void locate_bucket(remote *self, cm_str path, cm_http_settings *settings) {
    cm_str bucket = cm_str_head(path, cm_str_find(path, "/")),
           prefix = cm_str_skip(path, bucket.size + 1);
    cm_str endpoint = without_last_slashes(
        cm_str_of(variable("AWS_ENDPOINT_URL_S3", variable("AWS_ENDPOINT_URL", ""))));
    settings->s3_region = variable("AWS_REGION", variable("AWS_DEFAULT_REGION", "us-east-1"));
    settings->s3_key = variable("AWS_ACCESS_KEY_ID", NULL);
    settings->s3_secret = variable("AWS_SECRET_ACCESS_KEY", "");
    settings->s3_token = variable("AWS_SESSION_TOKEN", NULL);
    settings->follows_redirects = false;
    if (endpoint.size)
        cm_buf_printf(&self->root, "%.*s/%.*s", CM_STR_ARG(endpoint), CM_STR_ARG(bucket));
    else if (cm_str_holds(bucket, ".")) // No certificate covers such a host name.
        cm_buf_printf(&self->root, "https://s3.%s.amazonaws.com/%.*s", settings->s3_region,
                      CM_STR_ARG(bucket));
    else
        cm_buf_printf(&self->root, "https://%.*s.s3.%s.amazonaws.com", CM_STR_ARG(bucket),
                      settings->s3_region);
    cm_buf_add_str(&self->prefix, prefix);
    cm_buf_add(&self->prefix, prefix.size ? "/" : "");
}

cm_backend *cm_backend_create(const char *location, const cm_remote_limits *limits, cm_error *err) {
    cm_str url = cm_str_of(location), scheme = cm_str_head(url, cm_str_find(url, "://"));
    cm_str place = without_last_slashes(cm_str_head(url, cm_str_find(url, "?"))),
           path = cm_str_skip(place, scheme.size + 3);
    if (scheme.size == url.size || cm_str_is_nocase(scheme, "file"))
        return cm_folder_backend_create(
            scheme.size == url.size ? location : location + scheme.size + 3, err);
    bool is_bucket = cm_str_is_nocase(scheme, "s3");
    if (!path.size ||
        !(is_bucket || cm_str_is_nocase(scheme, "http") || cm_str_is_nocase(scheme, "https"))) {
        cm_error_set(err, CM_USAGE, "expected a folder, s3://BUCKET/PREFIX or https://HOST/PATH");
        return NULL;
    }
    remote *self = cm_alloc(1, sizeof *self);
    char *name = cm_url_without_secrets(location);
    name[without_last_slashes(cm_str_of(name)).size] = '\0';
    self->backend = (cm_backend){
        read_files, write_file, update_file, list_files,        remove_file,
        read_clock, destroy,    name,        .is_remote = true, .is_web_server = !is_bucket};
    self->pauses = limits->pauses_after_outage;
    self->query = cm_strdup(is_bucket ? "" : location + cm_str_find(url, "?"));
    cm_http_settings settings = {.stall_seconds = limits->stall_seconds,
                                 .most_bytes = limits->most_bytes,
                                 .follows_redirects = true};
    if (is_bucket)
        locate_bucket(self, path, &settings);
    else
        cm_buf_add_str(&self->root, place);
    cm_buf_cstr(&self->root);
    self->is_signed = settings.s3_key != NULL;
    self->http = cm_http_create(&settings);
    return &self->backend;
}
