// Files that only this user can read, and that outlast a power cut.
#pragma once

#include "base/str.h"

/** Makes the folder and those above it, where one that exists keeps its mode, and adds the file. No
 *  reader sees half of it. A failure leaves none, and sets `errno`. Any thread may call. */
bool cm_private_file_add(const char *folder, const char *name, cm_str bytes);
