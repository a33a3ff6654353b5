// The connection to one Redis server. After a failure it stays closed for a while.
#pragma once

#include <hiredis/hiredis.h>

#include "base/buf.h"
#include "base/host.h"
#include "base/metrics.h"
#include "cache/redis_tls.h"

/** What the links of one thread share. */
typedef struct {
    cm_redis_address address;
    SSL_CTX *tls;
    cm_counter *failures;
    int64_t failing; // How many links are.
} cm_redis_config;

/** Set `config` and `host`, and zero the rest. */
typedef struct {
    cm_redis_config *config;
    cm_host host;
    cm_buf commands;       // Not sent yet.
    size_t queued, unread; // Writes among those, and writes whose replies are on their way.
    redisContext *connection;
    SSL *tls;
    int64_t opened_at, began_at, retry_at, pause_ms;
    bool is_to_replica; // Its name may lead to the new primary by now.
} cm_redis_link;

void cm_redis_link_deinit(cm_redis_link *link);

/** Connects and logs in if that is needed and due, which it is again after `is_to_replica`. Returns
 * whether it is open. */
bool cm_redis_link_open(cm_redis_link *link);
/** Each needs an open link, and closes it on failure. The caller frees the reply. */
bool cm_redis_link_send(cm_redis_link *link);
redisReply *cm_redis_link_reply(cm_redis_link *link);

void cm_redis_link_fail(cm_redis_link *link, const char *cause);
/** Says that it gave a useful answer. */
void cm_redis_link_succeed(cm_redis_link *link);

/** Append to a command. */
void cm_redis_add_count(cm_buf *out, char type, size_t count);
void cm_redis_add_word(cm_buf *out, cm_str word);
