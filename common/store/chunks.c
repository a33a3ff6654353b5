#include "store/chunks.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "base/clock.h"
#include "store/cipher.h"
#include "store/state.h"

enum { SECONDS_A_DAY = 24 * 3600 };

bool cm_sha1_parse(cm_str text, cm_sha1 *sha1) {
    CM_SCOPED(cm_buf) bytes = {0};
    if (!cm_hex_decode(text, &bytes) || bytes.size != SHA_DIGEST_LENGTH)
        return false;
    cm_hex_encode(bytes.data, bytes.size, sha1->hex);
    return true;
}

cm_sha1 cm_sha1_of(cm_str bytes) {
    unsigned char digest[SHA_DIGEST_LENGTH];
    cm_sha1 sha1;
    cm_hex_encode(SHA1((const unsigned char *)bytes.data, bytes.size, digest), sizeof digest,
                  sha1.hex);
    return sha1;
}

static cm_cipher_key key_of(const cm_chunks *self, const cm_sha1 *chunk) {
    cm_cipher_key key;
    HMAC(EVP_sha256(), self->token.data, (int)self->token.size, (const unsigned char *)chunk->hex,
         strlen(chunk->hex), key.bytes, NULL);
    return key;
}

static cm_sha1 name_of(const cm_chunks *self, const cm_sha1 *chunk) {
    const cm_cipher_key key = key_of(self, chunk);
    return cm_sha1_of(CM_BYTES_OF(key.bytes));
}

static cm_store_key path_of(const cm_chunks *self, const cm_sha1 *chunk, int64_t day) {
    cm_store_key path;
    snprintf(path.text, sizeof path.text, "chunks/%lld-%s", (long long)day,
             name_of(self, chunk).hex);
    return path;
}

static int64_t today(void) { return cm_clock_wall_us() / 1000000 / SECONDS_A_DAY; }

bool cm_chunks_put(cm_chunks *self, cm_str bytes, cm_error *err) {
    cm_backend *backend = self->store->backend;
    const cm_sha1 chunk = cm_sha1_of(bytes);
    const cm_cipher_key key = key_of(self, &chunk);
    CM_SCOPED(cm_buf) encrypted = {0};
    return cm_store_prepare(self->store, err) && cm_encrypt_with(bytes, &key, &encrypted, err) &&
           backend->write(backend, path_of(self, &chunk, today()).text, cm_buf_str(&encrypted),
                          err);
}

static bool note_chunk(const char *path, void *context, cm_error *err) {
    cm_chunks *self = context;
    cm_backend *backend = self->store->backend;
    cm_str name = cm_str_base_name(cm_str_of(path));
    uint64_t day;
    if (!cm_str_to_decimal(cm_str_cut(&name, "-"), &day))
        return true;
    if ((int64_t)day < today() - 1)
        return backend->remove(backend, path, err) || err->code == CM_NOT_FOUND;
    *cm_string_map_at(&self->days, name) = (uint32_t)day;
    return true;
}

bool cm_chunks_list(cm_chunks *self, cm_error *err) {
    cm_backend *backend = self->store->backend;
    return backend->is_web_server || backend->list(backend, "chunks", note_chunk, self, err) ||
           err->code == CM_NOT_FOUND;
}

static int64_t day_of(const cm_chunks *self, const cm_sha1 *chunk) {
    return cm_string_map_get(&self->days, cm_str_of(name_of(self, chunk).hex));
}

bool cm_chunks_has(const cm_chunks *self, const cm_sha1 *chunk) { return day_of(self, chunk) != 0; }

bool cm_chunks_get(cm_chunks *self, const cm_sha1 *chunk, cm_buf *out, cm_error *err) {
    CM_SCOPED(cm_file) file = {0};
    if (!cm_backend_load(self->store->backend, path_of(self, chunk, day_of(self, chunk)).text,
                         &file, err))
        return false;
    const cm_cipher_key key = key_of(self, chunk);
    if (cm_decrypt(file.bytes, &key, out))
        return true;
    cm_chunks_remove(self, chunk);
    return cm_fail(err, CM_NOT_FOUND, "the chunk %s was damaged in the store", chunk->hex);
}

// One that stays is removed by its age.
void cm_chunks_remove(cm_chunks *self, const cm_sha1 *chunk) {
    cm_backend *backend = self->store->backend;
    if (cm_chunks_has(self, chunk))
        backend->remove(backend, path_of(self, chunk, day_of(self, chunk)).text, &(cm_error){0});
}
