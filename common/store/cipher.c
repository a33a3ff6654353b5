#include "store/cipher.h"

#include <limits.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

enum { TAG_SIZE = 16 };

// A nonce must not repeat under one key, and each key is used once.
static const unsigned char nonce[12] = {0};

static void EVP_CIPHER_CTX_drop(EVP_CIPHER_CTX **cipher) { EVP_CIPHER_CTX_free(*cipher); }

// The tag is written when encrypting, and checked when decrypting.
static bool run(bool encrypts, cm_str in, const cm_cipher_key *key, unsigned char *tag,
                cm_buf *out) {
    CM_AUTO(EVP_CIPHER_CTX) cipher = EVP_CIPHER_CTX_new();
    if (!cipher || in.size > INT_MAX)
        return false;
    unsigned char *room = (unsigned char *)cm_buf_room(out, in.size + TAG_SIZE);
    int size;
    if (!EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key->bytes, nonce, encrypts))
        return false;
    if (!EVP_CipherUpdate(cipher, room, &size, (const unsigned char *)in.data, (int)in.size))
        return false;
    if (!encrypts && !EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, tag))
        return false;
    if (!EVP_CipherFinal_ex(cipher, room + in.size, &size))
        return false;
    out->size += in.size;
    return !encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, tag);
}

bool cm_encrypt_with(cm_str plain, const cm_cipher_key *key, cm_buf *out, cm_error *err) {
    unsigned char tag[TAG_SIZE];
    if (!run(true, plain, key, tag, out))
        return cm_fail(err, CM_UNAVAILABLE, "OpenSSL cannot encrypt with AES-256-GCM");
    cm_buf_add_bytes(out, tag, sizeof tag);
    return true;
}

bool cm_encrypt(cm_str plain, cm_cipher_key *key, cm_buf *out, cm_error *err) {
    if (RAND_bytes(key->bytes, sizeof key->bytes) != 1)
        return cm_fail(err, CM_UNAVAILABLE, "OpenSSL cannot make a key");
    return cm_encrypt_with(plain, key, out, err);
}

bool cm_decrypt(cm_str encrypted, const cm_cipher_key *key, cm_buf *out) {
    unsigned char tag[TAG_SIZE];
    if (encrypted.size < TAG_SIZE)
        return false;
    encrypted.size -= TAG_SIZE;
    memcpy(tag, encrypted.data + encrypted.size, TAG_SIZE);
    return run(false, encrypted, key, tag, out);
}
