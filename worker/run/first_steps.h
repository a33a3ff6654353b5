// What to do after the first start.
#pragma once

#include "base/buf.h"
#include "run/secrets.h"

/** Appends sentences, and lines to paste, which are indented. With NULL for `secrets`, variables
 *  stand for them. `intake_url` has no slash at its end. */
void cm_first_steps_write(const char *folder, const char *intake_url, const cm_secrets *secrets,
                          cm_buf *out);
