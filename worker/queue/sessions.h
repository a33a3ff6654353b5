// A message of the sessions topic: how many sessions of one release began in one hour, and how many
// of them crashed. schemas/sessions.schema.json describes it.
#pragma once

#include "base/buf.h"
#include "base/json.h"

typedef struct {
    cm_str project, release, environment;
    int64_t hour; // Its start, in seconds since 1970.
    uint64_t id;  // Messages about the same sessions share it.
    int64_t count, crashed;
} cm_sessions;

enum { CM_MOST_SESSIONS = INT32_MAX };

void cm_sessions_write(const cm_sessions *sessions, cm_buf *out);
/** Tells such a message from a result, at no cost. */
bool cm_sessions_probe(cm_str message);
/** The texts last as long as the message and the arena. */
bool cm_sessions_read(cm_json *json, cm_str message, cm_arena *arena, cm_sessions *sessions,
                      cm_error *err);
