// S3's replies, which are too plain to need an XML parser.
#pragma once

#include "base/buf.h"

/** Takes the text of the next element that starts with `opening`, such as "<Key>". */
cm_str cm_s3_take_element(cm_str *rest, const char *opening);
/** Replaces `out` with the text, without XML's escapes. */
void cm_s3_unescape(cm_str text, cm_buf *out);
