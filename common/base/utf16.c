#include "base/utf16.h"

#include <stdlib.h>

#include "base/log.h"

void cm_utf16_deinit(cm_utf16 *decoder) {
    if (decoder->converter)
        iconv_close(decoder->converter);
}

void cm_utf16_decode(cm_utf16 *decoder, cm_str units, cm_buf *out) {
    if (!decoder->converter)
        decoder->converter = iconv_open("UTF-8", decoder->big_endian ? "UTF-16BE" : "UTF-16LE");
    if ((intptr_t)decoder->converter == -1) {
        cm_log(CM_LOG_ERROR, "iconv cannot read UTF-16: %m");
        abort();
    }
    while (units.size >= 2) {
        size_t room = units.size / 2 * 3; // No unit takes more than three bytes.
        char *end = cm_buf_room(out, room);
        iconv(decoder->converter, (char **)&units.data, &units.size, &end, &room);
        cm_buf_end_at(out, end);
        if (units.size >= 2) // It stopped at a lone surrogate.
            cm_buf_add(out, "\xef\xbf\xbd");
        units = cm_str_skip(units, 2);
    }
}
