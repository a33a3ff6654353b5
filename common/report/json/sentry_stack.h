// What an SDK's own walk of the crashed thread leaves out or leaves unsaid.
#pragma once

#include "base/json_tree.h"
#include "report/draft.h"

/** Mends the draft's newest thread, which must be the crashed one. `owner` holds its `stacktrace`.
 */
void cm_sentry_mend_stack(cm_draft *draft, const cm_json_node *event, const cm_json_node *owner);
