#include "symbols/uploader.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "http/client.h"
#include "process/subprocess.h"
#include "symbols/upload.h"

// A mapping may have to wait for others' large files to be converted.
enum { STALL_SECONDS = 300, MOST_TRIES = 3, RETRY_MS = 500, LONGEST_REPLY = 1 << 20 };

struct cm_uploader {
    cm_http *http;
    char *url, *shown, *authorization;
};

static bool has_scheme(const char *location, const char *scheme) {
    return cm_str_is_nocase(cm_str_head(cm_str_of(location), strlen(scheme)), scheme);
}

bool cm_uploader_takes(const char *store_location) {
    return has_scheme(store_location, "https://") || has_scheme(store_location, "http://");
}

static bool is_exposed(const char *url) {
    return has_scheme(url, "http://") && !has_scheme(url, "http://127.0.0.1") &&
           !has_scheme(url, "http://localhost") && !has_scheme(url, "http://[::1]");
}

cm_uploader *cm_uploader_create(const char *url, const char *token, cm_error *err) {
    cm_str secret = cm_str_trim(cm_str_of(token));
    if (cm_str_holds(secret, "\n") || cm_str_holds(secret, "\r")) {
        cm_error_set(err, CM_USAGE, "--upload-token takes one line");
        return NULL;
    }
    if (is_exposed(url))
        cm_log(CM_LOG_WARNING, "over http:// the network can read the upload token; use https://");
    int query_at = (int)strcspn(url, "?"), size = query_at;
    while (url[size - 1] == '/')
        size--;
    cm_uploader *self = cm_alloc(1, sizeof *self);
    *self = (cm_uploader){
        .http = cm_http_create(
            &(cm_http_settings){.stall_seconds = STALL_SECONDS, .most_bytes = LONGEST_REPLY}),
        .url = cm_format("%.*s/v1/symbols%s", size, url, url + query_at),
        .shown = cm_url_without_secrets(url),
        .authorization = cm_format("Authorization: Bearer %.*s", (int)secret.size, secret.data),
    };
    return self;
}

void cm_uploader_destroy(cm_uploader *uploader) {
    if (!uploader)
        return;
    cm_http_destroy(uploader->http);
    free(uploader->url);
    free(uploader->shown);
    free(uploader->authorization);
    free(uploader);
}

static bool read_line(cm_str reply, cm_store_entry *entry, cm_store_change *change, cm_error *err) {
    CM_AUTO(cm_json) json = cm_json_create();
    CM_SCOPED(cm_arena) arena = {0};
    cm_str name = {0}, size = {0}, unwind_size = cm_str_of("0");
    const cm_json_field fields[] = {
        {"change", &name}, {"size", &size}, {"unwind_size", &unwind_size}, {0}};
    if (cm_json_read_fields(json, reply, &arena, fields, err) &&
        cm_str_to_decimal(size, &entry->size) &&
        cm_str_to_decimal(unwind_size, &entry->unwind.size))
        for (*change = CM_STORE_ADDED; *change <= CM_STORE_KEPT_BETTER; ++*change)
            if (cm_str_is(name, cm_upload_change_name(*change)))
                return true;
    return cm_fail(err, CM_UNAVAILABLE, "the answer is not that of crashmill serve");
}

static bool read_answer(const cm_http_exchange *post, cm_store_entry *entry,
                        cm_store_change *change, cm_error *err) {
    if (post->status == 200)
        return read_line(cm_buf_str(&post->reply), entry, change, err);
    *err = post->error;
    if (!post->status)
        return false;
    if (!cm_read_refusal(cm_buf_str(&post->reply), err))
        return cm_fail(err, CM_UNAVAILABLE, "HTTP %ld; is this the address of crashmill serve?",
                       post->status);
    err->code = CM_UNAVAILABLE; // A file that is "unsupported" would be skipped in silence.
    return cm_fail_in(err, "HTTP %ld", post->status);
}

bool cm_uploader_send(cm_uploader *uploader, cm_str mapping, cm_store_entry *entry,
                      cm_store_change *change, cm_error *err) {
    for (int64_t tries = 1;; tries++) {
        CM_SCOPED(cm_http_exchange)
        post = {"POST", cm_strdup(uploader->url), .header = uploader->authorization,
                .body = mapping};
        cm_http_run(uploader->http, &post, 1);
        if (post.status < 502 || tries == MOST_TRIES)
            return read_answer(&post, entry, change, err) || cm_fail_in(err, "%s", uploader->shown);
        cm_clock_sleep_ms(RETRY_MS * tries);
    }
}
