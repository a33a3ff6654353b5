// Where a Redis server is, and how to log in to it.
#pragma once

#include "base/error.h"

typedef struct {
    char host[256], user[256], password[1024];
    int port;
    unsigned database;
    bool has_tls;
    const char *authority_file, *certificate_file, *key_file; // Borrowed. Each may be NULL.
} cm_redis_address;

/** Reads `redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]` or `HOST:PORT`. An error never
 * repeats the text, which may hold a password. */
bool cm_redis_address_parse(const char *url, cm_redis_address *address, cm_error *err);
