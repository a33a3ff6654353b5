// A PDB is a small file system, whose files are numbered streams.
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

#define CM_PDB_MAGIC "Microsoft C/C++ MSF 7.00\r\n"

typedef struct {
    cm_str bytes;
    uint32_t block_size, stream_count;
    cm_buf directory;
    size_t *block_lists; // Where each stream's blocks are listed in the directory.
    CM_VEC(char *) kept;
    bool is_damaged;
} cm_pdb_streams;

/** Sets `is_damaged` on failure, as every read does. */
void cm_pdb_streams_init(cm_pdb_streams *file, cm_str bytes);
void cm_pdb_streams_deinit(cm_pdb_streams *file);

/** Replaces what `out` holds. A stream that does not exist is empty. */
cm_str cm_pdb_read_stream(cm_pdb_streams *file, uint32_t number, cm_buf *out);
/** The same, into memory that lasts as long as `file`. */
cm_str cm_pdb_keep_stream(cm_pdb_streams *file, uint32_t number);

/** Takes one symbol or type record, and returns its kind. */
static inline uint16_t cm_pdb_take_record(cm_cursor *in, cm_cursor *body) {
    *body = cm_cursor_split(in, cm_cursor_u16(in));
    return cm_cursor_u16(body);
}
