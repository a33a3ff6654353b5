#pragma once

#include "reprocess/session.h"

/** Runs every pending crash again. With `watches` it goes on until it is told to stop, and
 *  runs them again whenever symbols that they wait for arrive. */
bool cm_reprocess_pending(cm_reprocess_session *session, bool watches, cm_error *err);
