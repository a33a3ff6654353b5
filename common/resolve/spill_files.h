// The temporary files that mappings are spilled to. They have no name, and end with the process.
#pragma once

#include <stddef.h>
#include <stdint.h>

/** A new one in TMPDIR, or else in /var/tmp. Returns -1 if none can be made, or if it would lie in
 *  memory, or if those that exist, with `bytes` in all, have half of the room or of the
 * descriptors. */
int cm_spill_file_create(size_t count, uint64_t bytes);
