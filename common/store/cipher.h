// AES-256-GCM, with a new key for each text.
#pragma once

#include "base/buf.h"
#include "base/error.h"

typedef struct {
    unsigned char bytes[32];
} cm_cipher_key;

/** Makes a random key. Appends the encrypted bytes, and then a tag of 16 bytes. */
bool cm_encrypt(cm_str plain, cm_cipher_key *key, cm_buf *out, cm_error *err);
/** The same with a given key, which must never serve for another text. */
bool cm_encrypt_with(cm_str plain, const cm_cipher_key *key, cm_buf *out, cm_error *err);
/** Fails, and appends nothing, unless the bytes are whole and the key is theirs. */
bool cm_decrypt(cm_str encrypted, const cm_cipher_key *key, cm_buf *out);
