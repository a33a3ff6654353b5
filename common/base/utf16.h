// UTF-16 to UTF-8, through iconv.
#pragma once

#include <iconv.h>

#include "base/buf.h"

/** Set `big_endian`, and zero the rest. Keep one for many texts, because its first use costs more
 *  than a short text does. One thread at a time. */
typedef struct {
    bool big_endian;
    iconv_t converter;
} cm_utf16;

void cm_utf16_deinit(cm_utf16 *decoder);
/** Appends the text, with U+FFFD for each lone half of a surrogate pair. An odd last byte is
 *  dropped. A C library that cannot convert UTF-16 ends the process, as a lack of memory does. */
void cm_utf16_decode(cm_utf16 *decoder, cm_str units, cm_buf *out);
