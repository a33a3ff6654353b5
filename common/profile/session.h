// Bistouri's SessionPayload (schemas/capture.proto), as protobuf or in protobuf's JSON form.
#pragma once

#include "base/json.h"
#include "profile/profile.h"

/** Whether the bytes are a binary session, or start as one. */
bool cm_session_probe(cm_str bytes);
/** Fills the zeroed `crash`, with its `profile`. It borrows `bytes`, and lives in the arena. */
bool cm_session_read(cm_str bytes, cm_arena *arena, cm_crash *crash, cm_error *err);

bool cm_session_probe_json(cm_str text);
/** Turns the JSON form into the binary one, in the arena. */
bool cm_session_from_json(cm_json *json, cm_str text, cm_arena *arena, cm_str *bytes,
                          cm_error *err);
