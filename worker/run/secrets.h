// The secrets of a folder of `run`, in its secrets.env.
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define CM_SECRETS_FILE "secrets.env"

typedef enum {
    CM_USER_KEY,
    CM_UPLOAD_TOKEN,
    CM_WRITE_TOKEN,
    CM_CLIENT_KEY,
    CM_SECRET_COUNT
} cm_secret;

typedef struct {
    const char *values[CM_SECRET_COUNT]; // NULL where there is none.
} cm_secrets;

/** A file that is absent has none. The values live in the arena. */
bool cm_secrets_read(const char *folder, cm_secrets *secrets, cm_arena *arena, cm_error *err);
/** The same, but it adds those that the file lacks: the `given` one, or else a random one. */
bool cm_secrets_complete(const char *folder, const cm_secrets *given, cm_secrets *secrets,
                         cm_arena *arena, cm_error *err);
