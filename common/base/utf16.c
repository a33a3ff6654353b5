#include "base/utf16.h"

#include <stdlib.h>

#include "base/log.h"

void cm_utf16_deinit(cm_utf16 *decoder) {
    if (decoder->converter)
        iconv_close(decoder->converter);
}

// Most of a minidump's paths are all ASCII, and iconv would add a tenth to the cost of reading it.
static cm_str copy_leading_ascii(cm_str units, bool big_endian, cm_buf *out) {
    const uint8_t *unit = (const uint8_t *)units.data;
    char *room = cm_buf_room(out, units.size / 2);
    size_t count = 0;
    for (; count < units.size / 2 && !unit[!big_endian] && unit[big_endian] < 0x80; unit += 2)
        room[count++] = (char)unit[big_endian];
    out->size += count;
    return cm_str_skip(units, 2 * count);
}

void cm_utf16_decode(cm_utf16 *decoder, cm_str units, cm_buf *out) {
    units = copy_leading_ascii(units, decoder->big_endian, out);
    if (!decoder->converter && units.size >= 2)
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
