// The small files that lead from an id to a mapping: one JSON object a line.
#pragma once

#include "base/hash.h"
#include "store/backend.h"
#include "symmap/info.h"

/** All zero for an image with no unwind rules. */
typedef struct {
    cm_hash blob;
    uint64_t size, coverage, converter;
} cm_unwind_entry;

typedef struct {
    cm_symmap_info info;
    cm_hash blob;
    uint64_t size;
    cm_unwind_entry unwind;
    bool is_alias; // It holds only `info.debug_id`, and perhaps a name that the image must have.
} cm_store_entry;

/** Several entries share a record only where different builds share an id. All zero is empty. */
typedef CM_VEC(cm_store_entry) cm_record;

void cm_record_deinit(cm_record *record);
/** Appends the entries. After a failure, `record` has those before the broken line. */
bool cm_record_parse(cm_str text, cm_record *record, cm_error *err);
/** Parses a record that was just read, and releases its bytes. The read holds the error. */
bool cm_record_take_read(cm_backend_read *read, cm_record *record);
/** Appends a line for each entry. */
void cm_record_write(const cm_record *record, cm_buf *out);

/** The index of the one image that the record has for this GNU build id, or else the record's
 * count. With an empty id, the record must hold exactly one image. */
size_t cm_record_find_build(const cm_record *record, const cm_id *build_id);
/** The one alias that fits an image of this name, or NULL. */
const cm_store_entry *cm_record_find_alias(const cm_record *record, cm_str image_name);

/** Whether `a` should replace `b`. The order is total, so the order of uploads does not matter. */
bool cm_store_entry_outranks(const cm_store_entry *a, const cm_store_entry *b);
/** The same for unwind rules, which need not come from the same file as the lines. */
bool cm_unwind_entry_outranks(const cm_unwind_entry *a, const cm_unwind_entry *b);
