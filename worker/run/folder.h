// run/ is `crashmill run`: every service in one folder, on the local queue. The first process holds
// the intake, the page and the counting (counting.h). It supervises a child, which holds all that a
// report could bring down (supervisor.h and pipeline_child.h). This header is the folder itself.
#pragma once

#include "base/error.h"
#include "process/stop.h"

#define CM_STORE_FOLDER "store"
#define CM_GROUPS_FILE "groups.db"

/** Takes the folder for this process until it ends. Fails if another has it. */
bool cm_folder_claim(const char *folder, cm_error *err);
/** Makes it, if it is not there, so that only this user can enter. */
bool cm_folder_make(const char *folder, cm_error *err);
/** SQLite cannot even open a database on a full disk, so this waits until there is some room. */
void cm_folder_await_room(const char *folder, const cm_stop *stop);
