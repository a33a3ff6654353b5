#include "convert/pdb/streams.h"

static void gather(cm_pdb_streams *file, cm_cursor *blocks, uint64_t size, cm_buf *out) {
    out->size = 0;
    file->is_damaged |= size > file->bytes.size;
    while (out->size < size && !file->is_damaged) {
        cm_cursor block =
            cm_cursor_at(file->bytes, (uint64_t)cm_cursor_u32(blocks) * file->block_size);
        cm_buf_add_str(out, cm_cursor_take(&block, CM_MIN(size - out->size, file->block_size)));
        file->is_damaged |= blocks->failed || block.failed;
    }
}

static uint64_t blocks_for(const cm_pdb_streams *file, uint64_t size) {
    return (size + file->block_size - 1) / file->block_size;
}

static uint32_t size_of(const cm_pdb_streams *file, uint32_t number) {
    cm_cursor in = cm_cursor_at(cm_buf_str(&file->directory), 4 + (uint64_t)number * 4);
    uint32_t size = cm_cursor_u32(&in);
    return size == UINT32_MAX ? 0 : size;
}

void cm_pdb_streams_init(cm_pdb_streams *file, cm_str bytes) {
    cm_cursor in = cm_cursor_at(bytes, 32);
    *file = (cm_pdb_streams){.bytes = bytes, .block_size = cm_cursor_u32(&in)};
    cm_cursor_take(&in, 8);
    uint32_t directory_size = cm_cursor_u32(&in);
    cm_cursor_u32(&in);
    if ((file->is_damaged = in.failed || file->block_size < 512))
        return;
    CM_SCOPED(cm_buf) list = {0};
    gather(file, &in, blocks_for(file, directory_size) * 4, &list);
    in = cm_cursor_over(cm_buf_str(&list));
    gather(file, &in, directory_size, &file->directory);
    in = cm_cursor_over(cm_buf_str(&file->directory));
    uint32_t count = cm_cursor_u32(&in);
    if ((file->is_damaged |= count > in.rest.size / 4))
        return;
    file->stream_count = count;
    file->block_lists = cm_alloc(count, sizeof *file->block_lists);
    for (size_t i = 0, at = 4 + (size_t)count * 4; i < count; i++) {
        file->block_lists[i] = at;
        at += blocks_for(file, size_of(file, (uint32_t)i)) * 4;
    }
}

void cm_pdb_streams_deinit(cm_pdb_streams *file) {
    for (size_t i = 0; i < file->kept.count; i++)
        free(file->kept.items[i]);
    free((void *)file->kept.items);
    free(file->block_lists);
    cm_buf_deinit(&file->directory);
}

cm_str cm_pdb_read_stream(cm_pdb_streams *file, uint32_t number, cm_buf *out) {
    if (number >= file->stream_count || number == UINT16_MAX)
        return (cm_str){0};
    cm_cursor blocks = cm_cursor_at(cm_buf_str(&file->directory), file->block_lists[number]);
    gather(file, &blocks, size_of(file, number), out);
    return cm_buf_str(out);
}

cm_str cm_pdb_keep_stream(cm_pdb_streams *file, uint32_t number) {
    cm_buf bytes = {0};
    cm_str stream = cm_pdb_read_stream(file, number, &bytes);
    CM_VEC_PUSH(&file->kept, bytes.data);
    return stream;
}
