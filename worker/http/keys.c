#include "http/keys.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

static cm_key key_of(cm_str text) {
    cm_key key;
    SHA256((const unsigned char *)text.data, text.size, key.digest);
    return key;
}

void cm_keys_add(cm_keys *keys, const char *text) {
    while (*text) {
        size_t size = strcspn(text, ", \t\r\n");
        if (size)
            CM_VEC_PUSH(keys, key_of((cm_str){text, size}));
        text += CM_MAX(size, 1);
    }
}

bool cm_keys_hold(const cm_keys *keys, cm_str given) {
    cm_key key = key_of(given);
    bool is_held = false;
    for (size_t i = 0; i < keys->count; i++)
        is_held |= CRYPTO_memcmp(&keys->items[i], &key, sizeof key) == 0;
    return is_held;
}
