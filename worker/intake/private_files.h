// Files that only this user can read, and that outlast a power cut. On failure each sets `errno`.
#pragma once

#include "base/str.h"

/** Makes the folder and those above it. One that exists keeps its mode. Any thread may call. */
bool cm_private_folder_make(const char *path);
/** Adds a file to a folder that exists. No reader sees half of it, and a failure leaves none. */
bool cm_private_file_add(const char *folder, const char *name, cm_str bytes);
