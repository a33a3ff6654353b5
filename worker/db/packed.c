#include "db/packed.h"

#include <lz4frame.h>

#include "base/memory.h"

void cm_pack(cm_str bytes, cm_buf *packed) {
    const LZ4F_preferences_t settings = {.frameInfo = {LZ4F_max4MB, .contentSize = bytes.size},
                                         .autoFlush = 1};
    size_t room = LZ4F_compressFrameBound(bytes.size, &settings);
    packed->size +=
        LZ4F_compressFrame(cm_buf_room(packed, room), room, bytes.data, bytes.size, &settings);
}

cm_str cm_unpack(cm_str packed, cm_arena *arena) {
    enum { BEST_RATIO = 256 };
    LZ4F_dctx *context = NULL;
    LZ4F_createDecompressionContext(&context, LZ4F_VERSION);
    LZ4F_frameInfo_t frame = {0};
    size_t header_size = packed.size;
    bool ok = !LZ4F_isError(
                  LZ4F_getFrameInfo(cm_allocated(context), &frame, packed.data, &header_size)) &&
              frame.contentSize / BEST_RATIO <= packed.size;
    size_t size = ok ? frame.contentSize : 0, rest = packed.size - header_size;
    char *bytes = cm_arena_take(arena, size + 1);
    ok = ok && LZ4F_decompress(context, bytes, &size, packed.data + header_size, &rest,
                               &(LZ4F_decompressOptions_t){.stableDst = 1}) == 0;
    LZ4F_freeDecompressionContext(context);
    bytes[size] = '\0';
    return ok ? (cm_str){bytes, size} : cm_arena_copy(arena, packed);
}
