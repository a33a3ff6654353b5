#include "cache/redis_tls.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "base/memory.h"

const char *cm_redis_tls_cause(void) {
    unsigned long code = ERR_peek_error();
    ERR_clear_error();
    if (!code)
        return NULL;
    return ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
}

static bool is_loaded(int status, const char *path, cm_error *err) {
    const char *cause = cm_redis_tls_cause();
    return status == 1 ||
           cm_fail(err, CM_USAGE, "%s: %s", path, cause ? cause : "it cannot be used");
}

static bool load_files(SSL_CTX *context, const cm_redis_address *address, cm_error *err) {
    const char *authority = address->authority_file, *own = address->certificate_file;
    const char *key = address->key_file ? address->key_file : own;
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); // Never ask the terminal.
    if (!authority)
        SSL_CTX_set_default_verify_paths(context);
    else if (!is_loaded(SSL_CTX_load_verify_file(context, authority), authority, err))
        return false;
    return !own ||
           (is_loaded(SSL_CTX_use_certificate_chain_file(context, own), own, err) &&
            is_loaded(SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM), key, err));
}

SSL_CTX *cm_redis_tls_create(const cm_redis_address *address, cm_error *err) {
    SSL_CTX *context = cm_allocated(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
    if (load_files(context, address, err))
        return context;
    SSL_CTX_free(context);
    return NULL;
}

static bool is_ip_address(const char *host) {
    struct in6_addr parsed;
    return inet_pton(AF_INET, host, &parsed) == 1 || inet_pton(AF_INET6, host, &parsed) == 1;
}

static bool names(X509 *certificate, const char *host) {
    return certificate &&
           (is_ip_address(host) ? X509_check_ip_asc(certificate, host, 0)
                                : X509_check_host(certificate, host, 0, 0, NULL)) == 1;
}

SSL *cm_redis_tls_connect(SSL_CTX *context, int socket, const char *host,
                          const cm_redis_address *address, cm_error *err) {
    SSL *tls = cm_allocated(SSL_new(context));
    const char *name = is_ip_address(host) ? address->host : host;
    if (!is_ip_address(name))
        SSL_set_tlsext_host_name(tls, name);
    SSL_set_fd(tls, socket);
    ERR_clear_error();
    if (SSL_connect(tls) != 1) {
        long verdict = SSL_get_verify_result(tls);
        const char *cause = cm_redis_tls_cause();
        cm_error_set(err, CM_UNAVAILABLE, "TLS: %s",
                     verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                     : cause              ? cause
                                          : "no handshake; does this port speak TLS?");
    } else if (names(SSL_get0_peer_certificate(tls), host) ||
               names(SSL_get0_peer_certificate(tls), address->host)) {
        return tls;
    } else {
        cm_error_set(err, CM_UNAVAILABLE, "TLS: its certificate is not for %s", host);
    }
    SSL_free(tls);
    return NULL;
}
