#include "base/inflate.h"

#include <libdeflate.h>
#include <limits.h>
#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum { SMALLEST_STEP = 64 * 1024, MOST_XZ_MEMORY = 128 << 20 };

static bool is_gzip(cm_str bytes) { return cm_str_starts(bytes, "\x1f\x8b"); }
static bool is_zstd(cm_str bytes) { return cm_str_starts(bytes, "\x28\xb5\x2f\xfd"); }
static bool is_xz(cm_str bytes) { return cm_str_starts(bytes, "\3757zXZ"); }

bool cm_inflate_probe(cm_str bytes) { return is_gzip(bytes) || is_zstd(bytes) || is_xz(bytes); }

// Offers room up to one byte past `end`, which is enough to see the limit broken.
static size_t make_room(cm_buf *out, size_t end) {
    cm_buf_room(out, CM_MIN(SMALLEST_STEP, end + 1 - out->size));
    return CM_MIN(out->capacity, end + 1) - out->size;
}

// libdeflate is three times as fast as zlib, but needs all the room beforehand, as a section has.
static bool inflate_into_room(cm_str bytes, size_t end, cm_buf *out) {
    struct libdeflate_decompressor *inflater =
        out->capacity > end ? libdeflate_alloc_decompressor() : NULL;
    size_t size;
    bool ok = inflater &&
              libdeflate_zlib_decompress(inflater, bytes.data, bytes.size, out->data + out->size,
                                         end - out->size, &size) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    out->size += ok ? size : 0;
    return ok;
}

static bool inflate_zlib(cm_str bytes, size_t end, cm_buf *out, cm_error *err) {
    if (inflate_into_room(bytes, end, out))
        return true;
    z_stream stream = {0};
    int status = inflateInit2(&stream, MAX_WBITS + 32); // 32: accept both kinds of header.
    while (status == Z_OK && out->size <= end) {
        size_t room = make_room(out, end);
        uInt offered = (uInt)CM_MIN(bytes.size, UINT_MAX);
        stream.next_in = (const Bytef *)bytes.data;
        stream.avail_in = offered;
        stream.next_out = (Bytef *)out->data + out->size;
        stream.avail_out = (uInt)CM_MIN(room, UINT_MAX);
        status = inflate(&stream, Z_NO_FLUSH);
        bytes = cm_str_skip(bytes, offered - stream.avail_in);
        out->size = (size_t)((char *)stream.next_out - out->data);
        if (status == Z_STREAM_END && is_gzip(bytes))
            status = inflateReset(&stream);
    }
    bool ok = status == Z_OK || status == Z_STREAM_END ||
              cm_fail(err, CM_MALFORMED, "damaged compressed data: %s",
                      stream.msg ? stream.msg : "it is cut short");
    inflateEnd(&stream);
    return ok;
}

static bool inflate_zstd(cm_str bytes, size_t end, cm_buf *out, cm_error *err) {
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer input = {bytes.data, bytes.size, 0};
    const char *fault = stream ? NULL : "out of memory";
    for (size_t wanted = 1; !fault && out->size <= end && (wanted || input.pos < input.size);) {
        size_t room = make_room(out, end);
        ZSTD_outBuffer output = {out->data + out->size, room, 0};
        wanted = ZSTD_decompressStream(stream, &output, &input);
        out->size += output.pos;
        if (ZSTD_isError(wanted))
            fault = ZSTD_getErrorName(wanted);
        else if (wanted && input.pos == input.size && output.pos < room)
            fault = "it is cut short";
    }
    ZSTD_freeDStream(stream);
    return !fault || cm_fail(err, CM_MALFORMED, "damaged zstd data: %s", fault);
}

static bool inflate_xz(cm_str bytes, size_t end, cm_buf *out, cm_error *err) {
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MOST_XZ_MEMORY, LZMA_CONCATENATED);
    stream.next_in = (const uint8_t *)bytes.data;
    stream.avail_in = bytes.size;
    while (status == LZMA_OK && out->size <= end) {
        stream.avail_out = make_room(out, end);
        stream.next_out = (uint8_t *)out->data + out->size;
        status = lzma_code(&stream, LZMA_FINISH);
        out->size = (size_t)((char *)stream.next_out - out->data);
    }
    lzma_end(&stream);
    return status == LZMA_OK || status == LZMA_STREAM_END ||
           cm_fail(err, CM_MALFORMED, "damaged xz data");
}

bool cm_inflate(cm_str bytes, size_t limit, cm_buf *out, cm_error *err) {
    size_t end = out->size + limit;
    if (!(is_zstd(bytes) ? inflate_zstd
          : is_xz(bytes) ? inflate_xz
                         : inflate_zlib)(bytes, end, out, err))
        return false;
    return out->size <= end ||
           cm_fail(err, CM_TOO_LARGE, "larger than the limit of %zu MiB once decompressed",
                   limit >> 20);
}
