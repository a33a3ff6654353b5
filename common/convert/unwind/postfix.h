// The postfix expressions of Breakpad's STACK records and of a PDB's frame data.
#pragma once

#include "symmap/unwind_rule.h"

/** Says what a name stands for: a CM_STEP_VALUE of a source, or of CM_NO_REGISTER for a constant.
 */
typedef bool (*cm_postfix_names)(cm_str name, cm_step *meaning, void *context);

/** Compiles "$rsp 8 + ^". A step that needs an expression borrows `scratch`, whose content it
 *  replaces. Text that cannot be read gives CM_STEP_NONE. */
cm_step cm_postfix_compile(cm_str text, cm_postfix_names names, void *context, cm_buf *scratch);
