#include "cache/redis_address.h"

#include <curl/curl.h>

#include "base/host.h"
#include "base/libraries.h"
#include "base/memory.h"

enum { DEFAULT_PORT = 6379 };

static bool percent_decode(cm_str text, char *out, size_t room) {
    int size = 0; // To curl, a length of 0 means up to the NUL.
    char *plain =
        cm_allocated(curl_easy_unescape(NULL, text.size ? text.data : "", (int)text.size, &size));
    bool fits = (size_t)size < room;
    if (fits)
        memcpy(out, plain, (size_t)size + 1);
    curl_free(plain);
    return fits;
}

static bool take_login(cm_str *rest, cm_redis_address *address) {
    const char *at = rest->size ? memrchr(rest->data, '@', rest->size) : NULL;
    if (!at)
        return true;
    cm_str login = cm_str_head(*rest, (size_t)(at - rest->data));
    *rest = cm_str_skip(*rest, login.size + 1);
    size_t colon = cm_str_find(login, ":");
    if (colon == login.size)
        return percent_decode(login, address->password, sizeof address->password);
    return percent_decode(cm_str_head(login, colon), address->user, sizeof address->user) &&
           percent_decode(cm_str_skip(login, colon + 1), address->password,
                          sizeof address->password);
}

bool cm_redis_address_parse(const char *url, cm_redis_address *address, cm_error *err) {
    cm_libraries_load();
    *address = (cm_redis_address){0};
    cm_str rest = cm_str_trim(cm_str_of(url));
    size_t scheme_size = cm_str_find(rest, "://");
    if (scheme_size < rest.size) {
        address->has_tls = cm_str_is_nocase(cm_str_head(rest, scheme_size), "rediss");
        if (!address->has_tls && !cm_str_is_nocase(cm_str_head(rest, scheme_size), "redis"))
            return cm_fail(err, CM_USAGE, "expected redis://HOST:PORT, or rediss:// for TLS");
        rest = cm_str_skip(rest, scheme_size + strlen("://"));
    }
    bool ok = take_login(&rest, address);
    size_t slash = cm_str_find(rest, "/");
    cm_str database = cm_str_skip(rest, slash + 1);
    uint64_t number = 0;
    cm_host host = {.port = DEFAULT_PORT};
    if (!ok || !cm_host_parse(cm_str_head(rest, slash), &host) || !host.name[0] || !host.port ||
        (database.size && !cm_str_to_decimal(database, &number)) || number > INT32_MAX)
        return cm_fail(err, CM_USAGE,
                       "expected HOST:PORT or redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]");
    memcpy(address->host, host.name, sizeof address->host);
    address->port = host.port;
    address->database = (unsigned)number;
    return true;
}
