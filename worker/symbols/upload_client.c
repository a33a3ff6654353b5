#include "symbols/upload_client.h"

#include "base/clock.h"
#include "base/log.h"
#include "http/client.h"
#include "process/refusal.h"

// A mapping may have to wait for others' large files to be converted.
enum { STALL_SECONDS = 300, MOST_TRIES = 3, RETRY_MS = 500, LONGEST_REPLY = 1 << 20 };

struct cm_upload_client {
    cm_http *http;
    char *url, *shown, *authorization;
};

const char *cm_store_change_name(cm_store_change change) {
    static const char *const names[] = {"added", "replaced", "unchanged", "kept_better"};
    return names[change];
}

static bool has_scheme(const char *location, const char *scheme) {
    return cm_str_is_nocase(cm_str_head(cm_str_of(location), strlen(scheme)), scheme);
}

bool cm_upload_client_takes(const char *store_location) {
    return has_scheme(store_location, "https://") || has_scheme(store_location, "http://");
}

static bool is_exposed(const char *url) {
    return has_scheme(url, "http://") && !has_scheme(url, "http://127.0.0.1") &&
           !has_scheme(url, "http://localhost") && !has_scheme(url, "http://[::1]");
}

cm_upload_client *cm_upload_client_create(const char *url, const char *token, cm_error *err) {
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
    cm_upload_client *self = cm_alloc(1, sizeof *self);
    *self = (cm_upload_client){
        .http = cm_http_create(
            &(cm_http_settings){.stall_seconds = STALL_SECONDS, .most_bytes = LONGEST_REPLY}),
        .url = cm_format("%.*s/v1/symbols%s", size, url, url + query_at),
        .shown = cm_url_without_secrets(url),
        .authorization = cm_format("Authorization: Bearer %.*s", (int)secret.size, secret.data),
    };
    return self;
}

void cm_upload_client_destroy(cm_upload_client *client) {
    if (!client)
        return;
    cm_http_destroy(client->http);
    free(client->url);
    free(client->shown);
    free(client->authorization);
    free(client);
}

static bool read_line(cm_str reply, cm_store_entry *entry, cm_store_change *change, cm_error *err) {
    json_auto_t *line = json_loadb(reply.data, reply.size, 0, NULL);
    cm_str name = cm_json_member_text(line, "change");
    entry->size = (uint64_t)json_integer_value(json_object_get(line, "size"));
    entry->unwind.size = (uint64_t)json_integer_value(json_object_get(line, "unwind_size"));
    for (*change = CM_STORE_ADDED; *change <= CM_STORE_KEPT_BETTER; ++*change)
        if (entry->size && cm_str_is(name, cm_store_change_name(*change)))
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
    if (!cm_refusal_read(cm_buf_str(&post->reply), err))
        return cm_fail(err, CM_UNAVAILABLE, "HTTP %ld; is this the address of crashmill serve?",
                       post->status);
    err->code = CM_UNAVAILABLE; // A file that is "unsupported" would be skipped in silence.
    return cm_fail_in(err, "HTTP %ld", post->status);
}

bool cm_upload_client_send(cm_upload_client *client, cm_str mapping, cm_store_entry *entry,
                           cm_store_change *change, cm_error *err) {
    for (int64_t tries = 1;; tries++) {
        CM_SCOPED(cm_http_exchange)
        post = {"POST", cm_strdup(client->url), .header = client->authorization, .body = mapping};
        cm_http_run(client->http, &post, 1);
        if (post.status < 502 || tries == MOST_TRIES)
            return read_answer(&post, entry, change, err) || cm_fail_in(err, "%s", client->shown);
        cm_clock_sleep_ms(RETRY_MS * tries);
    }
}
