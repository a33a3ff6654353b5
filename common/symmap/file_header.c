#include "symmap/file_header.h"

#include <endian.h>

#include "base/cursor.h"
#include "symmap/format.h"

enum { SECTION_UNWIND = 64 };

void cm_file_header_begin(cm_buf *out, const char *magic, uint32_t version) {
    cm_buf_add(out, magic);
    cm_buf_add_bytes(out, &(uint32_t){htole32(version)}, sizeof version);
    cm_buf_add_bytes(out, &(cm_hash){0}, sizeof(cm_hash));
}

cm_hash cm_file_header_seal(cm_buf *out) {
    cm_hash hash = cm_hash_str(cm_str_skip(cm_buf_str(out), CM_SYMMAP_HEADER_SIZE));
    const uint64_t words[] = {htole64(hash.low), htole64(hash.high)};
    memcpy(out->data + CM_SYMMAP_HASH_AT, words, sizeof words);
    return hash;
}

bool cm_file_header_open(cm_str file, const char *magic, uint32_t version, const char *what,
                         cm_hash *hash, cm_str *content, cm_error *err) {
    if (!cm_str_eat(&file, magic))
        return cm_fail(err, CM_MALFORMED, "not a %s", what);
    cm_cursor in = cm_cursor_over(file);
    uint32_t found = cm_cursor_u32(&in);
    hash->low = cm_cursor_u64(&in);
    hash->high = cm_cursor_u64(&in);
    *content = in.rest;
    if (!cm_hash_equal(*hash, cm_hash_str(in.rest)))
        return cm_fail(err, CM_MALFORMED, "the %s is damaged: its checksum is wrong", what);
    return found == version ||
           cm_fail(err, CM_UNSUPPORTED, "the %s has format %u; this crashmill reads format %u",
                   what, found, version);
}

void cm_mapping_attach_unwind(cm_buf *mapping, cm_str unwind) {
    if (!unwind.size)
        return;
    cm_buf_add_varint(mapping, SECTION_UNWIND);
    cm_buf_add_sized(mapping, unwind);
    cm_file_header_seal(mapping);
}

cm_str cm_mapping_copy_without(cm_str mapping, uint64_t left_out, cm_buf *copy) {
    cm_str omitted = {0};
    cm_cursor in = cm_cursor_over(mapping);
    cm_buf_add_str(copy, cm_cursor_take(&in, CM_SYMMAP_HEADER_SIZE));
    while (in.rest.size) {
        cm_str section = in.rest;
        uint64_t kind = cm_cursor_varint(&in);
        cm_str body = cm_cursor_sized(&in);
        if (kind == left_out)
            omitted = body;
        else
            cm_buf_add_str(copy, cm_str_head(section, section.size - in.rest.size));
    }
    return omitted;
}

cm_str cm_mapping_detach_unwind(cm_str mapping, cm_buf *lines) {
    cm_str unwind = cm_mapping_copy_without(mapping, SECTION_UNWIND, lines);
    cm_file_header_seal(lines);
    return unwind;
}
