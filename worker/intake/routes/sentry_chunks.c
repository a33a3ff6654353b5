// sentry-cli's upload. It asks to have its files assembled, sends the chunks that are missing, and
// asks again. A file is converted within that second request, so none is ever left "assembling".
#include <inttypes.h>
#include <openssl/evp.h>
#include <unistd.h>

#include "base/inflate.h"
#include "base/json_out.h"
#include "convert/convert.h"
#include "http/multipart.h"
#include "intake/routes/routes.h"
#include "store/chunks.h"

enum {
    CHUNKS_A_REQUEST = 64,
    BYTES_A_REQUEST = 2 * CM_CHUNK_BYTES,
    REQUESTS_AT_ONCE = 2,
    LONGEST_LIST = 16 << 20
};

static bool unpack_chunk(const cm_form_part *part, cm_buf *out, cm_error *err) {
    out->size = 0;
    if (!cm_str_is(part->name, "file_gzip"))
        cm_buf_add_str(out, cm_str_head(part->content, CM_CHUNK_BYTES + 1));
    else if (!cm_inflate(part->content, CM_CHUNK_BYTES, out, err))
        return cm_fail_in(err, "the chunk %.*s", CM_STR_ARG(cm_str_clip(part->file_name, 40)));
    if (out->size > CM_CHUNK_BYTES)
        return cm_fail(err, CM_TOO_LARGE, "a chunk is larger than the limit of %d MiB",
                       CM_CHUNK_BYTES >> 20);
    const cm_sha1 actual = cm_sha1_of(cm_buf_str(out));
    return cm_str_is_nocase(part->file_name, actual.hex) ||
           cm_fail(err, CM_MALFORMED, "the chunk named %.*s has the SHA-1 %s",
                   CM_STR_ARG(cm_str_clip(part->file_name, 40)), actual.hex);
}

// All are checked before any is kept.
static bool keep_chunks(const cm_services *services, cm_request *request, cm_error *err) {
    CM_SCOPED(cm_form) form = {0};
    CM_SCOPED(cm_buf) bytes = {0};
    CM_SCOPED(cm_chunks) chunks = {services->store, .token = cm_request_bearer(request)};
    if (!cm_form_read(&form, cm_request_header(request, "Content-Type"), cm_buf_str(&request->body),
                      err))
        return false;
    if (form.count > CHUNKS_A_REQUEST)
        return cm_fail(err, CM_TOO_LARGE, "a request may hold at most %d chunks", CHUNKS_A_REQUEST);
    for (size_t i = 0; i < form.count; i++)
        if (!unpack_chunk(&form.items[i], &bytes, err))
            return false;
    for (size_t i = 0; i < form.count; i++) {
        if (!unpack_chunk(&form.items[i], &bytes, err) ||
            !cm_chunks_put(&chunks, cm_buf_str(&bytes), err)) {
            err->code = CM_UNAVAILABLE;
            return false;
        }
    }
    return true;
}

// The URL is relative to /api/0, so it holds behind any proxy.
void cm_answer_chunks(const cm_services *services, cm_request *request) {
    cm_error err;
    if (strcmp(request->method, "POST") != 0)
        cm_json_append_line(cm_request_succeed(request, CM_TYPE_JSON),
                            json_pack("{ss si si si sI si ss s[s] s[sss]}", "url",
                                      "/organizations/-/chunk-upload/", "chunkSize", CM_CHUNK_BYTES,
                                      "chunksPerRequest", CHUNKS_A_REQUEST, "maxRequestSize",
                                      BYTES_A_REQUEST, "maxFileSize",
                                      (json_int_t)services->upload_mib << 20, "concurrency",
                                      REQUESTS_AT_ONCE, "hashAlgorithm", "sha1", "compression",
                                      "gzip", "accept", "debug_files", "pdbs", "sources"));
    else if (keep_chunks(services, request, &err))
        cm_buf_add(cm_request_succeed(request, CM_TYPE_JSON), "{}\n");
    else
        cm_request_refuse(request, &err);
}

typedef CM_VEC(cm_sha1) sha1_list;

typedef struct {
    const cm_services *services;
    cm_chunks chunks;
    sha1_list used; // Files may share a chunk, so these go only at the end.
} assembly;

static void assembly_deinit(assembly *self) {
    for (size_t i = 0; i < self->used.count; i++)
        cm_chunks_remove(&self->chunks, &self->used.items[i]);
    free(self->used.items);
    cm_chunks_deinit(&self->chunks);
}

static bool join_chunks(assembly *self, const cm_sha1 *file, const json_t *chunks, int fd,
                        EVP_MD_CTX *digest, cm_error *err) {
    CM_SCOPED(cm_buf) bytes = {0};
    uint64_t size = 0, mib = self->services->upload_mib;
    EVP_DigestInit(digest, EVP_sha1());
    for (size_t i = 0; i < json_array_size(chunks); i++, bytes.size = 0) {
        cm_sha1 chunk;
        cm_sha1_parse(cm_str_of(json_string_value(json_array_get(chunks, i))), &chunk);
        if (!cm_chunks_get(&self->chunks, &chunk, &bytes, err))
            return false;
        CM_VEC_PUSH(&self->used, chunk);
        if ((size += bytes.size) > mib << 20)
            return cm_fail(err, CM_TOO_LARGE,
                           "the file is larger than --max-upload-size, %" PRIu64 " MiB", mib);
        if (!cm_file_write_all(fd, cm_buf_str(&bytes)))
            return cm_fail(err, CM_UNAVAILABLE, "cannot keep the upload: %m");
        EVP_DigestUpdate(digest, bytes.data, bytes.size);
    }
    unsigned char sum[EVP_MAX_MD_SIZE];
    cm_sha1 actual;
    EVP_DigestFinal(digest, sum, NULL);
    cm_hex_encode(sum, sizeof actual.hex / 2, actual.hex);
    return strcmp(actual.hex, file->hex) == 0 ||
           cm_fail(err, CM_MALFORMED, "the chunks make a file whose SHA-1 is %s", actual.hex);
}

// The store knows a file by our own hash, and an uploader asks by SHA-1. So it gets a second
// record.
static cm_hash input_of(const cm_sha1 *file) { return cm_hash_str(cm_str_of(file->hex)); }

static bool remember(cm_store *store, const cm_sha1 *file, cm_str lines, cm_error *err) {
    CM_SCOPED(cm_record) images = {0};
    for (cm_str line; cm_str_next_line(&lines, &line);) {
        json_auto_t *added = json_loadb(line.data, line.size, 0, NULL);
        cm_store_query query = {.id = cm_json_member_text(added, "debug_id"),
                                .code_id = cm_json_member_text(added, "code_id")};
        const json_t *source_count = json_object_get(added, "sources");
        cm_store_entry bundle = {.is_alias = true};
        cm_id id;
        if (json_integer_value(source_count) && cm_id_parse(query.id, &id) &&
            cm_debug_id_from_id(&id, &bundle.info.debug_id))
            CM_VEC_PUSH(&images, bundle);
        if (source_count)
            continue;
        cm_store_find(store, &query, 1);
        if (query.error.code != CM_OK)
            return cm_fail(err, CM_UNAVAILABLE, "%s", query.error.text);
        CM_VEC_PUSH(&images, query.entry);
    }
    return cm_store_remember_input(store, input_of(file), &images, err);
}

static bool convert(assembly *self, const cm_sha1 *file, const json_t *asked, cm_error *err) {
    EVP_MD_CTX *digest = cm_allocated(EVP_MD_CTX_new());
    CM_SCOPED(cm_request)
    outcome = {.path = "", .status = MHD_HTTP_OK, .body_fd = cm_file_create_unnamed(err)};
    bool ok = outcome.body_fd >= 0 && join_chunks(self, file, json_object_get(asked, "chunks"),
                                                  outcome.body_fd, digest, err);
    EVP_MD_CTX_free(digest);
    if (!ok)
        return false;
    cm_add_uploaded_file(self->services, &outcome, outcome.body_fd,
                         cm_json_member_text(asked, "name"));
    *err = outcome.cause;
    return outcome.status == MHD_HTTP_OK &&
           remember(self->services->store, file, cm_buf_str(&outcome.reply), err);
}

static json_t *state_of(const char *state, json_t *missing, const char *detail) {
    return json_pack("{ss so so*}", "state", state, "missingChunks",
                     missing ? missing : json_array(), "detail",
                     cm_json_string_if_any(cm_str_of(detail)));
}

// Returns NULL for a request that is wrong, and for a fault that may pass.
static json_t *assemble(assembly *self, const char *name, json_t *asked, cm_error *err) {
    json_t *chunks = json_object_get(asked, "chunks");
    json_auto_t *missing = json_array();
    cm_sha1 file, chunk;
    bool is_valid = cm_sha1_parse(cm_str_of(name), &file) && json_is_array(chunks);
    for (size_t i = 0; is_valid && i < json_array_size(chunks); i++) {
        is_valid = cm_sha1_parse(cm_str_of(json_string_value(json_array_get(chunks, i))), &chunk);
        if (is_valid && !cm_chunks_has(&self->chunks, &chunk))
            json_array_append(missing, json_array_get(chunks, i));
    }
    if (!is_valid) {
        cm_error_set(err, CM_MALFORMED,
                     "each file is named by its SHA-1, and lists those of its \"chunks\"");
        return NULL;
    }
    CM_SCOPED(cm_record) images = {0};
    if (cm_store_recall_input(self->services->store, input_of(&file), CM_CONVERTER_VERSION,
                              &images))
        return state_of("ok", NULL, NULL);
    if (json_array_size(missing))
        return state_of("not_found", json_incref(missing), NULL);
    size_t used = self->used.count;
    if (convert(self, &file, asked, err))
        return state_of("ok", NULL, NULL);
    self->used.count = used; // The client asks again, and must then get the same answer.
    if (err->code == CM_NOT_FOUND)
        return state_of("not_found", json_incref(chunks), NULL);
    return err->code == CM_UNAVAILABLE ? NULL : state_of("error", NULL, err->text);
}

static bool assemble_all(const cm_services *services, cm_request *request, json_t *states,
                         cm_error *err) {
    if (lseek(request->body_fd, 0, SEEK_END) > LONGEST_LIST)
        return cm_fail(err, CM_TOO_LARGE, "the list of files is larger than the limit of %d MiB",
                       LONGEST_LIST >> 20);
    lseek(request->body_fd, 0, SEEK_SET);
    CM_SCOPED(cm_file) body = {0};
    CM_SCOPED(assembly)
    self = {services, .chunks = {services->store, .token = cm_request_bearer(request)}};
    if (!cm_store_prepare(services->store, err) || !cm_chunks_list(&self.chunks, err) ||
        !cm_file_load_fd(&body, request->body_fd, "the request", err))
        return false;
    json_auto_t *files = json_loadb(body.bytes.data, body.bytes.size, 0, NULL);
    const char *name;
    json_t *asked;
    json_object_foreach(files, name, asked) {
        if (json_object_set_new(states, name, assemble(&self, name, asked, err)) != 0)
            return false;
    }
    return json_is_object(files) || cm_fail(err, CM_MALFORMED, "the body is no JSON object");
}

void cm_answer_assemble(const cm_services *services, cm_request *request) {
    json_auto_t *states = json_object();
    cm_error err;
    if (assemble_all(services, request, states, &err))
        cm_json_append_line(cm_request_succeed(request, CM_TYPE_JSON), json_incref(states));
    else
        cm_request_refuse(request, &err);
}
