#pragma once

#include "reprocess/session.h"

/** Runs each report on the rejected topic again, unless an earlier run has published it. One that
 * is refused again stays where it is. */
bool cm_reprocess_rejected(cm_reprocess_session *session, cm_error *err);
