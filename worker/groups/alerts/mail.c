#include "groups/alerts/mail.h"

#include <curl/curl.h>
#include <openssl/evp.h>

#include "base/buf.h"

enum { TIMEOUT_SECONDS = 20, LONGEST_SUBJECT = 200, BYTES_IN_A_WORD = 39 };

bool cm_mail_is_address(const char *text) {
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at <= ' ' || cm_is_one_of(*at, "<>,;\""))
            return false;
    return strchr(text, '@') != NULL;
}

// Encoded words can hold nothing that a header would read as its own.
static void add_subject(cm_str text, cm_buf *out) {
    cm_buf_add(out, "Subject:");
    for (cm_str rest = cm_str_clip(cm_str_cut(&text, "\n"), LONGEST_SUBJECT); rest.size;) {
        cm_str part = cm_str_or(cm_str_clip(rest, BYTES_IN_A_WORD), cm_str_head(rest, 1));
        unsigned char encoded[2 * BYTES_IN_A_WORD];
        EVP_EncodeBlock(encoded, (const unsigned char *)part.data, (int)part.size);
        rest = cm_str_skip(rest, part.size);
        cm_buf_printf(out, " =?utf-8?B?%s?=%s", encoded, rest.size ? "\r\n" : "");
    }
}

static struct curl_slist *headers_of(const cm_mail_config *config, cm_str text) {
    CM_SCOPED(cm_buf) line = {0};
    time_t now = time(NULL);
    line.size = strftime(cm_buf_room(&line, 64), 64, "Date: %a, %d %b %Y %T +0000",
                         gmtime_r(&now, &(struct tm){0}));
    struct curl_slist *headers = curl_slist_append(NULL, cm_buf_cstr(&line));
    line.size = 0;
    cm_buf_printf(&line, "From: crashmill <%s>", config->from);
    headers = curl_slist_append(headers, cm_buf_cstr(&line));
    line.size = 0;
    for (size_t i = 0; i < config->to.count; i++)
        cm_buf_printf(&line, "%s %s", i ? "," : "To:", config->to.items[i]);
    headers = curl_slist_append(headers, cm_buf_cstr(&line));
    line.size = 0;
    add_subject(text, &line);
    return curl_slist_append(curl_slist_append(headers, cm_buf_cstr(&line)),
                             "Auto-Submitted: auto-generated");
}

static curl_mime *body_of(CURL *curl, cm_str text, cm_str url) {
    CM_SCOPED(cm_buf) body = {0};
    for (cm_str line; cm_str_next_line(&text, &line);) {
        cm_buf_add_str(&body, line);
        cm_buf_add(&body, "\r\n");
    }
    cm_buf_add(&body, "\r\n");
    cm_buf_add_str(&body, url);
    curl_mime *mime = curl_mime_init(curl);
    curl_mimepart *part = curl_mime_addpart(mime);
    curl_mime_data(part, body.data, body.size);
    curl_mime_type(part, "text/plain; charset=utf-8");
    curl_mime_encoder(part, "base64");
    return mime;
}

static bool is_on_this_machine(const char *server) {
    CURLU *parts = curl_url();
    char *host = NULL;
    if (curl_url_set(parts, CURLUPART_URL, server, 0) == CURLUE_OK)
        curl_url_get(parts, CURLUPART_HOST, &host, 0);
    cm_str name = cm_str_of(host);
    bool is_here =
        cm_str_is(name, "localhost") || cm_str_is(name, "127.0.0.1") || cm_str_is(name, "[::1]");
    curl_free(host);
    curl_url_cleanup(parts);
    return is_here;
}

bool cm_mail_send(const cm_mail_config *config, cm_str text, cm_str url, cm_error *err) {
    CURL *curl = cm_allocated(curl_easy_init());
    struct curl_slist *headers = headers_of(config, text), *recipients = NULL;
    for (size_t i = 0; i < config->to.count; i++)
        recipients = curl_slist_append(recipients, config->to.items[i]);
    curl_mime *body = body_of(curl, text, url);
    curl_easy_setopt(curl, CURLOPT_URL, config->server);
    curl_easy_setopt(curl, CURLOPT_USE_SSL,
                     (long)(is_on_this_machine(config->server) ? CURLUSESSL_NONE : CURLUSESSL_ALL));
    curl_easy_setopt(curl, CURLOPT_MAIL_FROM, config->from);
    curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients);
    curl_easy_setopt(curl, CURLOPT_MAIL_RCPT_ALLLOWFAILS, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_MIMEPOST, body);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    CURLcode code = curl_easy_perform(curl);
    long reply = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply);
    curl_easy_cleanup(curl);
    curl_mime_free(body);
    curl_slist_free_all(headers);
    curl_slist_free_all(recipients);
    return code == CURLE_OK ||
           cm_fail(err, CM_UNAVAILABLE,
                   "the mail server did not take an alert: %s (its last reply was %ld)",
                   curl_easy_strerror(code), reply);
}
