#pragma once

#include "base/error.h"

/** Opens a listening socket at HOST:PORT, on loopback if it names no host. Returns -1 on
 *  failure. With port 0 the system chooses one. `port` says which it is. An error calls the address
 * by `flag_name`. */
int cm_listen(const char *address, const char *flag_name, int *port, cm_error *err);
/** Where this machine reaches that socket, with no slash at the end. The caller frees it. */
char *cm_listen_url(const char *scheme, const char *address, int port);
