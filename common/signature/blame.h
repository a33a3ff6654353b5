// Blame: of the calls that count, the one that a developer would open first. Its place is the
// family, so it must not depend on the call path, the compiler or the optimisation level.
#pragma once

#include "signature/recursion.h"
#include "signature/signing.h"

typedef struct {
    size_t culprit;   // A position among the calls.
    size_t last_seen; // The calls up to here decided it.
} cm_blame;

/** Run it before recursion is folded. It appends the text that the family's id is a hash of, and
 *  sets the `blame` of the calls that it looks at. */
cm_blame cm_blame_fault(const cm_signing *job, cm_buf *place);
/** The same for a stack overflow, given its cycle. */
cm_blame cm_blame_cycle(const cm_signing *job, const cm_counted_frame *cycle, size_t count,
                        cm_buf *place);
