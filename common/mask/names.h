// Names that say that their value is secret or personal. Letter case, separators and a plural make
// no difference: `api_key`, `X-Api-Key` and `apiKeys` are one name.
#pragma once

#include "base/str.h"

/** What stands in for such a value. */
#define CM_MASKED_SECRET "[secret]"

/** For the name of a tag or a variable, in which any word may say so. */
bool cm_name_is_private(cm_str name);
/** For a name within text, as in `password=…`. Prose has such forms too, so only its last word
 *  counts, and fewer words do. */
bool cm_name_ends_in_secret(cm_str name);
