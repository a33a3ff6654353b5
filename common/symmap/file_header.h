// The header that mapping and unwind files share: a magic number, a version, and the content's
// hash.
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/hash.h"

void cm_file_header_begin(cm_buf *out, const char *magic, uint32_t version);
/** Fills in the hash, once the content is complete, and returns it. */
cm_hash cm_file_header_seal(cm_buf *out);
/** Checks the whole file against its hash. `what` names the kind of file in errors. */
bool cm_file_header_open(cm_str file, const char *magic, uint32_t version, const char *what,
                         cm_hash *hash, cm_str *content, cm_error *err);

/** Fills the empty `copy` with a checked mapping less one kind of section, and returns that
 *  section's body. The copy is not sealed. */
cm_str cm_mapping_copy_without(cm_str mapping, uint64_t left_out, cm_buf *copy);

/** A mapping carries its image's unwind file on the way to a store, which keeps them apart. */
void cm_mapping_attach_unwind(cm_buf *mapping, cm_str unwind);
/** Fills the empty `lines` with a checked mapping as it was before. Returns the unwind file, which
 *  may be empty. */
cm_str cm_mapping_detach_unwind(cm_str mapping, cm_buf *lines);
