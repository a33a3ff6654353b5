// Writing JSON with Jansson, for everything but a result, whose text is cached in parts.
#pragma once

#include <jansson.h>

#include "base/buf.h"

/** A string, with U+FFFD for each byte that is not UTF-8. */
json_t *cm_json_string(cm_str text);
/** The same, or NULL for an empty text, which json_pack's "o*" leaves out and "o?" makes null. */
json_t *cm_json_string_if_any(cm_str text);

/** The string under a key, which the object owns. Anything else, or no object, reads as empty. */
cm_str cm_json_member_text(const json_t *object, const char *key);

/** Appends the value with no white space, and releases it. */
void cm_json_append(cm_buf *out, json_t *value);
/** The same, and then a line end. */
void cm_json_append_line(cm_buf *out, json_t *value);
