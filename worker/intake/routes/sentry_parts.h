// The event that Sentry's SDKs put beside a minidump when Crashpad uploads it.
#pragma once

#include "base/arena.h"
#include "http/multipart.h"

/** As JSON, with its breadcrumbs. It is empty if the form has none. */
cm_str cm_sentry_parts_read(const cm_form *form, cm_arena *arena);
/** The two as one report, in the form in which the SDKs' other backends send them. */
cm_str cm_sentry_envelope_of(cm_str event, cm_str minidump, cm_arena *arena);
