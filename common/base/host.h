#pragma once

#include "base/str.h"

typedef struct {
    char name[256];
    int port;
} cm_host;

/** Reads `NAME`, `NAME:PORT`, `:PORT` or `[IPv6]:PORT`. Without a port, `port` stays as it was. */
bool cm_host_parse(cm_str text, cm_host *host);
