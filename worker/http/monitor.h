// The HTTP server for /metrics, /healthz and /readyz.
#pragma once

#include "base/error.h"
#include "base/memory.h"

typedef struct cm_monitor cm_monitor;

/** With no host in `address`, it listens on loopback. `is_ready` is called on the threads of the
 * connections, until the monitor is destroyed. */
cm_monitor *cm_monitor_create(const char *address, bool (*is_ready)(const void *context),
                              const void *context, cm_error *err);
void cm_monitor_destroy(cm_monitor *monitor);
CM_DEFINE_DROP(cm_monitor)
