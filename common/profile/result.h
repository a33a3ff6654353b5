// From a session to its result: schemas/profile.schema.json.
#pragma once

#include "base/arena.h"
#include "profile/profile.h"
#include "resolve/mappings.h"

#define CM_PROFILE_SCHEMA_FAMILY "crashmill.profile/"
#define CM_PROFILE_SCHEMA CM_PROFILE_SCHEMA_FAMILY "1"
#define CM_WHY_NO_OFFSETS "the store lacks its ELF file, or the session lacks the kernel's address"

/** Sets the offsets and chains of the crash's profile. Its images must have their `symbols`. One
 *  whose mapping fails is marked as bad or unavailable. */
void cm_profile_resolve(const cm_crash *crash, cm_mappings *mappings, cm_arena *arena);

/** Appends one masked JSON object. Past `most_bytes` the lightest traces are left out, and counted.
 */
void cm_profile_render_json(const cm_crash *crash, size_t most_bytes, cm_buf *out);
/** Appends the traces for a terminal, heaviest first. */
void cm_profile_render_text(const cm_crash *crash, cm_buf *out);
