// The HTTP client, on libcurl. A caller fills in exchanges and runs several at once, signed for S3
// where it asks for that. A transfer fails when it stalls, however long it takes in all. Nothing is
// retried here.
#pragma once

#include "base/buf.h"
#include "base/file.h"

typedef struct {
    int stall_seconds; // Without a byte, also while connecting. Writes get at least 60.
    size_t most_bytes;
    bool follows_redirects;
    bool spills; // A large reply goes to a temporary file, and so takes no memory.
    // All NULL for plain requests.
    const char *s3_key, *s3_secret, *s3_token;
} cm_http_settings;

/** Any thread may call. It keeps its connections, so it must not be used both before and after a
 * fork. */
typedef struct cm_http cm_http;

/** Borrows the settings' texts. */
cm_http *cm_http_create(const cm_http_settings *settings);
void cm_http_destroy(cm_http *http);

typedef struct {
    const char *method; // NULL is GET.
    char *url;          // Both are released by cm_http_exchange_deinit.
    cm_buf reply;
    const char *header; // A whole line, or NULL.
    cm_str body;
    long status;           // 0 if there was no answer, and `error` then says why.
    const char *s3_region; // To sign for.
    cm_file spilled;       // In place of `reply`. It is released too.
    char etag[128], bucket_region[64];
    cm_error error;
} cm_http_exchange;

/** Runs the exchanges that have neither a status nor an error yet. */
void cm_http_run(cm_http *http, cm_http_exchange *exchanges, size_t count);
void cm_http_exchange_deinit(cm_http_exchange *exchange);

/** Whether it starts with http:// or https://, and has more. */
bool cm_url_is_web(cm_str url);
/** Appends the text with all but unreserved characters escaped. */
void cm_url_add_escaped(cm_buf *out, cm_str text, bool keep_slashes);
/** For messages: without the password and the query, which may hold a token. The caller frees it.
 */
char *cm_url_without_secrets(const char *url);
