#include "http/client.h"

#include <curl/curl.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/libraries.h"

enum { MOST_AT_ONCE = 32, MOST_REDIRECTS = 5, WRITE_STALL_SECONDS = 60, SPILL_FROM_SIZE = 1 << 20 };

struct cm_http {
    cm_http_settings settings;
    pthread_mutex_t lock;
    CM_VEC(CURLM *) idle; // Each holds open connections.
};

typedef struct {
    const cm_http_settings *settings;
    cm_http_exchange *exchange;
    CURL *handle;
    struct curl_slist *headers;
    size_t received;
    int spill_file; // Or -1.
    curl_off_t moved;
    int64_t moved_at_ms;
    char cause[CURL_ERROR_SIZE];
} transfer;

cm_http *cm_http_create(const cm_http_settings *settings) {
    cm_libraries_load();
    curl_global_init(CURL_GLOBAL_DEFAULT);
    cm_http *http = cm_alloc(1, sizeof *http);
    http->settings = *settings;
    pthread_mutex_init(&http->lock, NULL);
    return http;
}

void cm_http_destroy(cm_http *http) {
    for (size_t i = 0; i < http->idle.count; i++)
        curl_multi_cleanup(http->idle.items[i]);
    free((void *)http->idle.items);
    pthread_mutex_destroy(&http->lock);
    free(http);
    curl_global_cleanup();
}

static bool spill(transfer *each) {
    cm_http_exchange *exchange = each->exchange;
    if (each->spill_file < 0)
        each->spill_file = cm_file_create_unnamed(&exchange->error);
    if (each->spill_file < 0)
        return false;
    if (!cm_file_write_all(each->spill_file, cm_buf_str(&exchange->reply)))
        return cm_fail(&exchange->error, CM_UNAVAILABLE, "cannot keep a download in TMPDIR: %m");
    exchange->reply.size = 0;
    return true;
}

static bool load_spilled(transfer *each) {
    cm_http_exchange *exchange = each->exchange;
    if (!spill(each))
        return false;
    lseek(each->spill_file, 0, SEEK_SET);
    return cm_file_load_fd(&exchange->spilled, each->spill_file, "a download", &exchange->error);
}

static size_t take_bytes(const char *bytes, size_t size, size_t count, void *context) {
    transfer *each = context;
    each->received += size * count;
    if (each->received > each->settings->most_bytes)
        return 0;
    cm_buf_add_bytes(&each->exchange->reply, bytes, size * count);
    if (each->settings->spills && each->exchange->reply.size >= SPILL_FROM_SIZE && !spill(each))
        return 0;
    return size * count;
}

// No crash waits for a write, and giving up on one would fail an upload.
static int stall_seconds_of(const transfer *each) {
    return CM_MAX(each->exchange->method ? WRITE_STALL_SECONDS : 0, each->settings->stall_seconds);
}

static int watch_for_stall(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                           curl_off_t sent) {
    (void)to_get;
    (void)to_send;
    transfer *each = context;
    if (got + sent != each->moved)
        each->moved_at_ms = cm_clock_ms();
    each->moved = got + sent;
    return cm_clock_ms() - each->moved_at_ms > stall_seconds_of(each) * 1000L;
}

static void add_header(transfer *each, const char *name, const char *value) {
    char *line = cm_format("%s: %s", name, value);
    each->headers = curl_slist_append(each->headers, line);
    free(line);
}

static void sign(transfer *each) {
    const cm_http_settings *settings = each->settings;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char hex[2 * sizeof digest + 1], scheme[128];
    cm_str body = each->exchange->body;
    cm_hex_encode(SHA256((const unsigned char *)body.data, body.size, digest), sizeof digest, hex);
    add_header(each, "x-amz-content-sha256", hex);
    if (settings->s3_token)
        add_header(each, "x-amz-security-token", settings->s3_token);
    snprintf(scheme, sizeof scheme, "aws:amz:%s:s3", each->exchange->s3_region);
    curl_easy_setopt(each->handle, CURLOPT_AWS_SIGV4, scheme);
    curl_easy_setopt(each->handle, CURLOPT_USERNAME, settings->s3_key);
    curl_easy_setopt(each->handle, CURLOPT_PASSWORD, settings->s3_secret);
}

static void begin(CURLM *multi, transfer *each) {
    const cm_http_exchange *exchange = each->exchange;
    CURL *handle = each->handle = curl_easy_init();
    each->moved_at_ms = cm_clock_ms();
    curl_easy_setopt(handle, CURLOPT_URL, exchange->url);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, each);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "crashmill/" CM_VERSION);
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, (long)each->settings->follows_redirects);
    curl_easy_setopt(handle, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl_easy_setopt(handle, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)each->settings->most_bytes);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, each->cause);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, each);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, watch_for_stall);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, each);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, exchange->method);
    if (getenv("SSL_CERT_FILE"))
        curl_easy_setopt(handle, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    if (exchange->body.size) {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body.size);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, exchange->body.data);
        if (!cm_str_starts(cm_str_of(exchange->header), "Content-Type:"))
            add_header(each, "Content-Type", "application/octet-stream");
    }
    if (exchange->header)
        each->headers = curl_slist_append(each->headers, exchange->header);
    if (each->settings->s3_key)
        sign(each);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, each->headers);
    curl_multi_add_handle(multi, handle);
}

static void copy_header(CURL *handle, const char *name, char *out, size_t size) {
    struct curl_header *header;
    if (curl_easy_header(handle, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK)
        snprintf(out, size, "%s", header->value);
}

static void describe_failure(const transfer *each, CURLcode code, cm_error *err) {
    if (code == CURLE_WRITE_ERROR || code == CURLE_FILESIZE_EXCEEDED)
        cm_error_set(err, CM_TOO_LARGE, "larger than the limit of %zu MiB",
                     each->settings->most_bytes >> 20);
    else if (code == CURLE_ABORTED_BY_CALLBACK)
        cm_error_set(err, CM_UNAVAILABLE, "it sent nothing for %d s", stall_seconds_of(each));
    else
        cm_error_set(err, CM_UNAVAILABLE, "%s",
                     *each->cause ? each->cause : curl_easy_strerror(code));
    err->no_response = err->code == CM_UNAVAILABLE;
}

// Returns whether the server answered.
static bool end(CURLM *multi, transfer *each, CURLcode code) {
    cm_http_exchange *exchange = each->exchange;
    if (code == CURLE_OK && (each->spill_file < 0 || load_spilled(each)))
        curl_easy_getinfo(each->handle, CURLINFO_RESPONSE_CODE, &exchange->status);
    else if (!exchange->error.code)
        describe_failure(each, code, &exchange->error);
    copy_header(each->handle, "ETag", exchange->etag, sizeof exchange->etag);
    copy_header(each->handle, "x-amz-bucket-region", exchange->bucket_region,
                sizeof exchange->bucket_region);
    if (each->spill_file >= 0)
        close(each->spill_file);
    curl_multi_remove_handle(multi, each->handle);
    curl_easy_cleanup(each->handle);
    curl_slist_free_all(each->headers);
    return !exchange->error.no_response;
}

void cm_http_run(cm_http *http, cm_http_exchange *exchanges, size_t count) {
    pthread_mutex_lock(&http->lock);
    CURLM *multi = http->idle.count ? http->idle.items[--http->idle.count] : curl_multi_init();
    pthread_mutex_unlock(&http->lock);
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)MOST_AT_ONCE);
    transfer *transfers = cm_alloc(count, sizeof *transfers);
    // After an outage, the requests that are not begun yet would fare alike.
    const cm_error *outage = NULL;
    for (size_t next = 0, running = 0; next < count || running;) {
        for (; next < count && running < MOST_AT_ONCE; next++) {
            cm_http_exchange *exchange = &exchanges[next];
            if (exchange->status || exchange->error.code)
                continue;
            if (outage) {
                exchange->error = *outage;
                continue;
            }
            transfers[next] =
                (transfer){.settings = &http->settings, .exchange = exchange, .spill_file = -1};
            begin(multi, &transfers[next]);
            running++;
        }
        int left;
        size_t running_before = running;
        curl_multi_perform(multi, &left);
        for (CURLMsg *done; (done = curl_multi_info_read(multi, &left)); running--) {
            void *each;
            curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &each);
            if (!end(multi, each, done->data.result))
                outage = &((transfer *)each)->exchange->error;
        }
        if (running && running == running_before)
            curl_multi_poll(multi, NULL, 0, 200, NULL);
    }
    free(transfers);
    pthread_mutex_lock(&http->lock);
    CM_VEC_PUSH(&http->idle, multi);
    pthread_mutex_unlock(&http->lock);
}

void cm_http_exchange_deinit(cm_http_exchange *exchange) {
    free(exchange->url);
    cm_buf_deinit(&exchange->reply);
    cm_file_deinit(&exchange->spilled);
}

bool cm_url_is_web(cm_str url) {
    cm_str scheme = cm_str_cut(&url, "://");
    return url.size && (cm_str_is_nocase(scheme, "http") || cm_str_is_nocase(scheme, "https"));
}

void cm_url_add_escaped(cm_buf *out, cm_str text, bool keep_slashes) {
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (cm_is_letter(c) || cm_is_digit(c) || memchr("-._~/", c, 4 + keep_slashes))
            cm_buf_add_char(out, c);
        else
            cm_buf_printf(out, "%%%02X", (uint8_t)c);
    }
}

char *cm_url_without_secrets(const char *url) {
    const char *host = strstr(url, "://");
    if (!host)
        return cm_strdup(url);
    host += strlen("://");
    int scheme_size = (int)(host - url);
    const char *at = memrchr(host, '@', strcspn(host, "?"));
    host = at ? at + 1 : host;
    return cm_format("%.*s%.*s", scheme_size, url, (int)strcspn(host, "?"), host);
}
