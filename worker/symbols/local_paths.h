// Where on this machine an image and its debug file may be. A file that is found there must still
// show the image's id. The converter follows the links that an ELF file holds.
#pragma once

#include "base/string_set.h"
#include "model/crash.h"

/** Whether it is the kernel's own library, which has no file. */
bool cm_local_is_vdso(const cm_image *image);

/** The image's path without the kernel's mark for a file that was removed. */
cm_str cm_local_path_of(const cm_image *image);

/** Adds absolute paths, the likeliest first. `report_folder` and `current_folder` are absolute. */
void cm_local_paths(const cm_image *image, cm_str report_folder, cm_str current_folder,
                    cm_string_set *paths);
