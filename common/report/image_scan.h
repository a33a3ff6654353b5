// A short cut through a native event's list of images, which is nine tenths of its bytes. It takes
// only what the full reader would read alike: flat objects of ASCII strings with no escapes, and
// whole numbers. Keys may come in any order, with any white space.
#pragma once

#include "report/images.h"

/** Finds the first `"images": [` in the text, at any depth, and appends the images after it for as
 *  long as they are that plain. Returns their text, which may be empty. */
cm_str cm_image_scan(cm_str json, cm_image_list *images);
