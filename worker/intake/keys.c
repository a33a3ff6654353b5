#include "intake/keys.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

static cm_key key_of(cm_str text) {
    cm_key key;
    SHA256((const unsigned char *)text.data, text.size, key.digest);
    return key;
}

bool cm_keys_init(cm_keys *keys, const cm_arguments *args, const cm_flag *flag, cm_error *err) {
    cm_texts values = cm_flag_texts(args, flag);
    for (size_t i = 0; i < values.count; i++) {
        for (const char *rest = values.items[i]; *rest;) {
            size_t size = strcspn(rest, ", \t\r\n");
            if (size)
                CM_VEC_PUSH(keys, key_of((cm_str){rest, size}));
            rest += CM_MAX(size, 1);
        }
    }
    free((void *)values.items);
    return keys->count || !values.count || cm_fail(err, CM_USAGE, "--%s is blank", flag->name);
}

void cm_keys_deinit(cm_keys *keys) { free(keys->items); }

bool cm_keys_hold(const cm_keys *keys, cm_str given) {
    cm_key key = key_of(given);
    bool is_held = false;
    for (size_t i = 0; i < keys->count; i++)
        is_held |= CRYPTO_memcmp(&keys->items[i], &key, sizeof key) == 0;
    return is_held;
}
