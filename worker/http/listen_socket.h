#pragma once

#include "cli/arguments.h"

/** Opens a listening socket at the flag's HOST:PORT, on loopback if it names no host. Returns -1 on
 *  failure. With port 0 the system chooses one. `port` says which it is. */
int cm_listen(const char *address, const char *flag_name, int *port, cm_error *err);
