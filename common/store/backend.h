// Where a store's files live. Keys are relative paths that we made. Any thread may call.
#pragma once

#include "base/file.h"
#include "base/waiting.h"

typedef struct cm_backend cm_backend;

/** One of several files to read. Afterwards `error.code` is CM_OK, or says why it was not read. */
typedef struct {
    const char *key;
    cm_file file;
    cm_error error;
    bool is_refused;    // With CM_UNAVAILABLE: a server says that we lack the right.
    bool may_be_absent; // A bucket that we may not list refuses an absent file in that way too.
} cm_backend_read;

/** Makes a file's next content from its present one. Leaving `next` empty changes nothing. It may
 *  be called again if another writer came first. */
typedef bool (*cm_backend_edit)(cm_str present, cm_buf *next, void *context, cm_error *err);
typedef bool (*cm_backend_visit)(const char *key, void *context, cm_error *err);

struct cm_backend {
    /** CM_NOT_FOUND is also what an empty mount point gives. */
    void (*read)(cm_backend *self, cm_backend_read *reads, size_t count);
    /** Fails with CM_DENIED where a retry will not help. */
    bool (*write)(cm_backend *self, const char *key, cm_str bytes, cm_error *err);
    /** No other writer comes between the read and the write. */
    bool (*update)(cm_backend *self, const char *key, cm_backend_edit edit, void *context,
                   cm_error *err);
    /** Visits the files below a folder, in byte order. */
    bool (*list)(cm_backend *self, const char *folder, cm_backend_visit visit, void *context,
                 cm_error *err);
    bool (*remove)(cm_backend *self, const char *key, cm_error *err);
    /** Seconds since 1970, on a clock that the store agrees with. */
    bool (*read_clock)(cm_backend *self, int64_t *now, cm_error *err);
    void (*destroy)(cm_backend *self);
    char *name; // For messages.
    bool is_remote;
    bool is_web_server; // It can only be read, and not listed.
};

typedef struct {
    int stall_seconds;
    size_t most_bytes;
    bool pauses_after_outage; // Reads then fail at once, for a few seconds.
    bool spills;              // A large file is kept on disk while it is in use.
} cm_remote_limits;

/** `location` is a folder, `s3://BUCKET/PREFIX`, or an `http` or `https` URL. */
cm_backend *cm_backend_create(const char *location, const cm_remote_limits *limits, cm_error *err);
/** The folder need not exist yet. */
cm_backend *cm_folder_backend_create(const char *path, cm_error *err);

static inline void cm_backend_load_all(cm_backend *backend, cm_backend_read *reads, size_t count) {
    cm_waiting_begin();
    backend->read(backend, reads, count);
    cm_waiting_end();
}

static inline bool cm_backend_load(cm_backend *backend, const char *key, cm_file *file,
                                   cm_error *err) {
    cm_backend_read one = {.key = key};
    cm_backend_load_all(backend, &one, 1);
    *file = one.file;
    *err = one.error;
    return err->code == CM_OK;
}

static inline bool cm_backend_remove_if_there(cm_backend *backend, const char *key, cm_error *err) {
    return backend->remove(backend, key, err) || err->code == CM_NOT_FOUND;
}
