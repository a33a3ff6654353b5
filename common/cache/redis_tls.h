// TLS for Redis. It uses OpenSSL itself, because most builds of hiredis come without.
#pragma once

#include <openssl/ssl.h>

#include "cache/redis_address.h"

/** Fails with CM_USAGE if a file of the address cannot be used. The caller frees it. */
SSL_CTX *cm_redis_tls_create(const cm_redis_address *address, cm_error *err);

/** Shakes hands on a connected socket, which stays the caller's. The certificate must name `host`,
 *  or the address's own host: a cluster's nodes often share one and announce bare IP addresses. */
SSL *cm_redis_tls_connect(SSL_CTX *context, int socket, const char *host,
                          const cm_redis_address *address, cm_error *err);

/** Why a call on this thread has just failed, or NULL if TLS was not the cause. */
const char *cm_redis_tls_cause(void);
