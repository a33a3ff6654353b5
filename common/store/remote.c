// Files in an S3 bucket, or on a web server, which can only be read.
#include "base/clock.h"
#include "http/client.h"
#include "store/backend.h"
#include "store/bucket.h"
#include "store/s3_xml.h"

enum { PAUSE_MS = 5000, MOST_TRIES = 50, MOST_SENDS = 4, FIRST_RESEND_MS = 50 };

typedef struct {
    cm_backend backend;
    cm_http *http;
    bool pauses;
    cm_bucket bucket;
    char *web_root;
    cm_buf prefix; // A file's URL is the root, the prefix, the key and the query.
    char *query;
    _Atomic int64_t paused_until_ms; // So that a store that hangs does not hold up every batch.
} remote;

// Without the root, which send_all puts before it.
static char *url_of(const remote *self, const char *key) {
    cm_buf url = {0};
    cm_buf_add_char(&url, '/');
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
    if (exchange->status == 301 && exchange->bucket_region[0])
        cm_error_prefix(err, "the bucket is in %s, which this endpoint does not serve",
                        exchange->bucket_region);
    return cm_fail_in(err, "%s/%s", self->backend.name, key);
}

static void set_url(const remote *self, cm_http_exchange *exchange, const char *rest) {
    free(exchange->url);
    exchange->s3_region = cm_bucket_region(&self->bucket);
    exchange->url = self->web_root ? cm_format("%s%s", self->web_root, rest)
                                   : cm_bucket_url(&self->bucket, exchange->s3_region, rest);
}

static bool should_send_again(remote *self, const cm_http_exchange *exchange) {
    long status = exchange->status;
    if (self->web_root || (status != 301 && status != 307 && status != 400))
        return is_passing_fault(exchange);
    cm_bucket_learn_region(&self->bucket, exchange->bucket_region);
    return cm_bucket_region(&self->bucket) != exchange->s3_region || is_passing_fault(exchange);
}

static void send_all(remote *self, cm_http_exchange *exchanges, size_t count) {
    char **rests = (char **)cm_alloc(count, sizeof *rests);
    for (size_t i = 0; i < count; i++) {
        rests[i] = cm_strdup(exchanges[i].url);
        set_url(self, &exchanges[i], rests[i]);
    }
    for (int64_t sends = 1, pause_ms = FIRST_RESEND_MS;; sends++, pause_ms *= 2) {
        cm_http_run(self->http, exchanges, count);
        bool sends_again = false;
        for (size_t i = 0; i < count && sends < MOST_SENDS; i++) {
            if (!should_send_again(self, &exchanges[i]))
                continue;
            set_url(self, &exchanges[i], rests[i]);
            cm_file_deinit(&exchanges[i].spilled);
            exchanges[i].reply.size = 0;
            exchanges[i].status = 0;
            sends_again = true;
        }
        if (!sends_again)
            break;
        cm_clock_sleep_ms(pause_ms + cm_clock_wall_us() % pause_ms);
    }
    for (size_t i = 0; i < count; i++)
        free(rests[i]);
    free((void *)rests);
}

static void take_reply(remote *self, cm_http_exchange *exchange, cm_backend_read *read) {
    read->error.code = CM_OK;
    bool ok = check(self, exchange, read->key, &read->error);
    if (ok && exchange->spilled.bytes.size) {
        read->file = exchange->spilled;
        exchange->spilled = (cm_file){0};
    } else if (ok) {
        read->file = (cm_file){.bytes = cm_buf_str(&exchange->reply)};
        exchange->reply = (cm_buf){0};
    } else if (exchange->status == 403) {
        bool is_public_bucket = !self->web_root && !self->bucket.key;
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
        if (self->pauses && exchanges[i].error.no_response)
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
    cm_buf_printf(&url, "/?%s", token.size ? "continuation-token=" : "");
    cm_url_add_escaped(&url, token, false);
    cm_buf_printf(&url, "%slist-type=2&prefix=", token.size ? "&" : "");
    cm_url_add_escaped(&url, cm_buf_str(&self->prefix), false);
    cm_url_add_escaped(&url, cm_str_of(folder), false);
    cm_buf_add(&url, "%2F");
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
    cm_bucket_deinit(&self->bucket);
    free(self->web_root);
    cm_buf_deinit(&self->prefix);
    free(self->query);
    free(backend->name);
    free(self);
}

cm_backend *cm_backend_create(const char *location, const cm_remote_limits *limits, cm_error *err) {
    cm_str url = cm_str_of(location), scheme = cm_str_head(url, cm_str_find(url, "://"));
    cm_str place = cm_str_trim_end(cm_str_head(url, cm_str_find(url, "?")), "/"),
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
    const char *query = location + cm_str_find(url, "?");
    if (is_bucket) {
        cm_str bucket = cm_str_cut(&path, "/");
        if (!cm_bucket_init(&self->bucket, bucket, cm_str_skip(cm_str_of(query), 1), err)) {
            free(self);
            return NULL;
        }
        cm_buf_add_str(&self->prefix, path);
        cm_buf_add(&self->prefix, path.size ? "/" : "");
    } else {
        self->web_root = cm_format("%.*s", (int)place.size, place.data);
    }
    char *name = cm_url_without_secrets(location);
    name[cm_str_trim_end(cm_str_of(name), "/").size] = '\0';
    self->backend = (cm_backend){
        read_files, write_file, update_file, list_files,        remove_file,
        read_clock, destroy,    name,        .is_remote = true, .is_web_server = !is_bucket};
    self->pauses = limits->pauses_after_outage;
    self->query = cm_strdup(is_bucket ? "" : query);
    self->http = cm_http_create(&(cm_http_settings){.stall_seconds = limits->stall_seconds,
                                                    .most_bytes = limits->most_bytes,
                                                    .follows_redirects = !is_bucket,
                                                    .spills = limits->spills,
                                                    .s3_key = self->bucket.key,
                                                    .s3_secret = self->bucket.secret,
                                                    .s3_token = self->bucket.token});
    return &self->backend;
}
