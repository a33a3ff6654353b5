// What the form around a minidump says of it, in the words of Crashpad, Electron, Sentry or
// Mozilla.
#pragma once

#include "base/arena.h"
#include "http/multipart.h"
#include "model/crash.h"

/** It borrows the form's bytes and the arena. Parts that cannot be read say nothing. */
cm_origin cm_annotations_read(const cm_form *form, cm_str sentry_event, cm_arena *arena);
