#include "base/host.h"

#include <stdio.h>

bool cm_host_parse(cm_str text, cm_host *host) {
    bool is_bracketed = cm_str_eat(&text, "[");
    cm_str name = cm_str_head(text, cm_str_find(text, is_bracketed ? "]" : ":"));
    text = cm_str_skip(text, name.size + is_bracketed);
    uint64_t port = (uint64_t)host->port;
    if (text.size &&
        !(cm_str_eat(&text, ":") && cm_str_to_decimal(text, &port) && port <= UINT16_MAX))
        return false;
    host->port = (int)port;
    snprintf(host->name, sizeof host->name, "%.*s", (int)name.size, name.size ? name.data : "");
    return name.size < sizeof host->name;
}
