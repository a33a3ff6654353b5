#include "http/host_check.h"

#include <arpa/inet.h>
#include <curl/curl.h>

bool cm_host_from_url(const char *url, cm_host *host) {
    cm_str rest = cm_str_of(url), scheme = cm_str_cut(&rest, "://");
    if (!cm_str_is_nocase(scheme, "http") && !cm_str_is_nocase(scheme, "https"))
        return false;
    CURLU *parts = curl_url();
    char *name = NULL;
    if (curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK)
        curl_url_get(parts, CURLUPART_HOST, &name, CURLU_PUNYCODE);
    bool ok = name && cm_host_parse(cm_str_of(name), host);
    curl_free(name);
    curl_url_cleanup(parts);
    return ok;
}

static cm_str without_last_dot(const char *name) {
    cm_str text = cm_str_of(name);
    return cm_str_head(text, text.size - cm_str_ends(text, "."));
}

bool cm_host_is_allowed(cm_str header, const cm_host *own) {
    cm_host given = {0};
    if (!header.size)
        return true;
    if (!cm_host_parse(header, &given))
        return false;
    struct in6_addr address;
    if (inet_pton(AF_INET, given.name, &address) || inet_pton(AF_INET6, given.name, &address))
        return true;
    cm_str name = without_last_dot(given.name);
    return cm_str_is_nocase(name, "localhost") ||
           (name.size && cm_str_equal_nocase(name, without_last_dot(own->name)));
}
