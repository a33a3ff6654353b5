// Short cuts through a native event's images and frames, which are nearly all of its bytes. They
// take only what the full reader would read alike: ASCII strings with no escapes, and whole
// numbers.
#pragma once

#include "report/images.h"

/** Finds the first `"images": [` in the text, at any depth, and appends the images after it for as
 *  long as they are flat and plain. Keys may come in any order, with any white space. Returns their
 *  text, which may be empty. */
cm_str cm_scan_images(cm_str json, cm_image_list *images);

/** Reads the array that `json` starts with, if it holds 1 to `most` absolute addresses and nothing
 *  else. Returns how many, or 0. */
size_t cm_scan_frames(cm_str json, cm_frame *frames, size_t most);
