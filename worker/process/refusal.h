// An error as JSON: what a command prints with --json, and what a server answers.
#pragma once

#include "base/error.h"
#include "base/json_out.h"

/** `{"error":{"code","message"}}`, which the caller owns. `source` names the input that was
 *  refused, and may be NULL. */
json_t *cm_refusal_to_json(const char *code, const char *message, bool no_response,
                           const char *source);

/** Whether the text starts with a refusal. If so, `err` holds it, and a code that we do not know is
 *  CM_MALFORMED. */
bool cm_refusal_read(cm_str text, cm_error *err);
