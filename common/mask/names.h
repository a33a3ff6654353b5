// Names that say that their value is secret or personal. Letter case, separators and a plural make
// no difference: `api_key`, `X-Api-Key` and `apiKeys` are one name.
#pragma once

#include "base/str.h"

/** What stands in for such a value. */
#define CM_MASKED_SECRET "[secret]"

/** For the name of a tag or a variable, in which any word may say so. */
bool cm_name_is_private(cm_str name);

/** Of a name within text, no more bytes than this count. */
enum { CM_LONGEST_NAME = 64 };

typedef enum {
    CM_NAME_HARMLESS,
    CM_NAME_MAYBE_SECRET, // As `password_again`. Files and functions have such names too.
    CM_NAME_SECRET,       // Its last word says so.
    CM_NAME_SECRET_HEADER // As `Cookie`, whose value has several words.
} cm_name_kind;

/** For a name within text, as in `password=…`. Prose has such forms too, so fewer words count, and
 *  a name such as `token_count` is harmless. */
cm_name_kind cm_name_kind_of(cm_str name);
