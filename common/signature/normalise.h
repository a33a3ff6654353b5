#pragma once

#include "base/buf.h"

/** Appends the name that a function has in a signature: the same for every compiler, every
 *  optimisation level and every instance of a template. */
void cm_normalise(cm_str function, cm_buf *out);

/** An image's name without its version or extension. */
cm_str cm_image_stem(cm_str name);
