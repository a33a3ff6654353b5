// Files in an S3 bucket, or on a web server, which can only be read.
#include "base/clock.h"
#include "store/backend.h"
#include "store/http.h"

enum { PAUSE_MS = 5000, MOST_TRIES = 50, MOST_RESENDS = 3 };

typedef struct {
    cm_backend backend;
    cm_http *http;
    bool is_bucket, pauses;
    cm_buf root, prefix; // A file's URL is root, prefix, key and query.
    char *query, *shown;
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

// Takes the next element of that name. S3's replies are too plain to need an XML parser.
static cm_str take_element(cm_str *rest, const char *opening) {
    *rest = cm_str_skip(*rest, cm_str_find(*rest, opening) + strlen(opening));
    return cm_str_head(*rest, cm_str_find(*rest, "<"));
}

static bool check(const remote *self, const cm_http_exchange *exchange, const char *key,
                  cm_error *err) {
    if (exchange->status / 100 == 2)
        return true;
    cm_str reply = cm_buf_str(&exchange->reply), code = take_element(&reply, "<Code>");
    bool is_absent =
        (exchange->status == 404 || exchange->status == 410) && !cm_str_is(code, "NoSuchBucket");
    *err = exchange->error;
    if (exchange->status)
        cm_error_set(err, is_absent ? CM_NOT_FOUND : CM_UNAVAILABLE, "HTTP %ld%s%.*s",
                     exchange->status, code.size ? " " : "", CM_STR_ARG(code));
    return cm_fail_in(err, "%s/%s", self->shown, key);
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
        cm_http_run(self->http, exchanges, count);
    for (size_t i = 0; i < count; i++) {
        reads[i].error.code = CM_OK;
        if (check(self, &exchanges[i], reads[i].key, &reads[i].error)) {
            reads[i].file = (cm_file){.bytes = cm_buf_str(&exchanges[i].reply)};
            exchanges[i].reply = (cm_buf){0};
        } else if (self->pauses && !is_paused && exchanges[i].error.code == CM_UNAVAILABLE) {
            self->paused_until_ms = cm_clock_ms() + PAUSE_MS;
        }
        cm_http_exchange_deinit(&exchanges[i]);
    }
    free(exchanges);
}

static bool perform(remote *self, cm_http_exchange *exchange, const char *key, cm_error *err) {
    if (!self->is_bucket)
        return cm_fail(
            err, CM_USAGE,
            "%s is a web server, which is only read, and only by id; use a folder or s3://, "
            "or give 'symbols add' the --upload-token of a 'crashmill serve'",
            self->shown);
    exchange->url = exchange->url ? exchange->url : url_of(self, key);
    for (int64_t tries = 1;; tries++) {
        cm_http_run(self->http, exchange, 1);
        if (exchange->status < 500 ||
            tries == MOST_RESENDS) // S3 asks its clients to try these again.
            return check(self, exchange, key, err);
        exchange->reply.size = 0;
        exchange->status = 0;
        cm_clock_sleep_ms(200 * tries);
    }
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
        if (put.status != 412 && put.status != 409 && put.status != 404)
            return false;
        cm_clock_sleep_ms(cm_clock_wall_us() % (10 * tries));
    }
    return false;
}

static bool list_files(cm_backend *backend, const char *folder, cm_backend_visit visit,
                       void *context, cm_error *err) {
    remote *self = (remote *)backend;
    CM_SCOPED(cm_buf) last = {0};
    for (bool has_more = true; has_more;) {
        cm_buf url = {0}; // The parameters are in the order that signing needs.
        cm_buf_printf(&url, "%s/?list-type=2&prefix=", self->root.data);
        cm_url_add_escaped(&url, cm_buf_str(&self->prefix), false);
        cm_buf_printf(&url, "%s%%2F%s", folder, last.size ? "&start-after=" : "");
        cm_url_add_escaped(&url, last.size ? cm_buf_str(&self->prefix) : (cm_str){0}, false);
        cm_url_add_escaped(&url, cm_buf_str(&last), false);
        CM_SCOPED(cm_http_exchange) page = {.url = (char *)cm_buf_cstr(&url)};
        if (!perform(self, &page, folder, err))
            return false;
        has_more = false;
        for (cm_str rest = cm_buf_str(&page.reply), key;
             (key = take_element(&rest, "<Key>")).size;) {
            // The prefix may be escaped in the reply. Our own part of a key is a folder and hex.
            cm_str name = cm_str_base_name(key);
            last.size = 0;
            cm_buf_printf(&last, "%s/%.*s/%.*s", folder, CM_STR_ARG(cm_str_head(name, 2)),
                          CM_STR_ARG(name));
            if (cm_str_ends(key, cm_buf_cstr(&last)) && !visit(last.data, context, err))
                return false;
            has_more = true;
        }
        has_more = has_more && cm_str_holds(cm_buf_str(&page.reply), "<IsTruncated>true");
    }
    return true;
}

static void destroy(cm_backend *backend) {
    remote *self = (remote *)backend;
    cm_http_destroy(self->http);
    cm_buf_deinit(&self->root);
    cm_buf_deinit(&self->prefix);
    free(self->query);
    free(self->shown);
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
    self->backend =
        (cm_backend){read_files, write_file, update_file, list_files, remove_file, destroy, true};
    self->is_bucket = is_bucket;
    self->pauses = limits->pauses_after_outage;
    self->query = cm_strdup(is_bucket ? "" : location + cm_str_find(url, "?"));
    self->shown = cm_url_without_secrets(location);
    self->shown[without_last_slashes(cm_str_of(self->shown)).size] = '\0';
    cm_http_settings settings = {.stall_seconds = limits->stall_seconds,
                                 .most_bytes = limits->most_bytes,
                                 .follows_redirects = true};
    if (is_bucket)
        locate_bucket(self, path, &settings);
    else
        cm_buf_add_str(&self->root, place);
    cm_buf_cstr(&self->root);
    self->http = cm_http_create(&settings);
    return &self->backend;
}
