#include "pipeline/user_hash.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "base/buf.h"

enum { DIGITS = 16 };

struct cm_user_hasher {
    EVP_MAC_CTX *mac;
    char hex[DIGITS + 1];
};

cm_user_hasher *cm_user_hasher_create(cm_str key) {
    cm_user_hasher *hasher = cm_alloc(1, sizeof *hasher);
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    hasher->mac = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    const OSSL_PARAM settings[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, (char *)"SHA256", 0),
        OSSL_PARAM_END};
    // HMAC pads its key with zeros, so one zero byte is the empty key, which OpenSSL reads as none.
    key = key.size ? key : (cm_str){"", 1};
    if (!hasher->mac ||
        !EVP_MAC_init(hasher->mac, (const unsigned char *)key.data, key.size, settings))
        abort();
    return hasher;
}

void cm_user_hasher_destroy(cm_user_hasher *hasher) {
    if (hasher)
        EVP_MAC_CTX_free(hasher->mac);
    free(hasher);
}

cm_str cm_hash_user(cm_user_hasher *hasher, cm_str user) {
    unsigned char digest[EVP_MAX_MD_SIZE];
    size_t size;
    if (!user.size)
        return user;
    if (!EVP_MAC_init(hasher->mac, NULL, 0, NULL) ||
        !EVP_MAC_update(hasher->mac, (const unsigned char *)user.data, user.size) ||
        !EVP_MAC_final(hasher->mac, digest, &size, sizeof digest))
        abort();
    cm_hex_encode(digest, DIGITS / 2, hasher->hex);
    return (cm_str){hasher->hex, DIGITS};
}
