// A token that tells a service to stop. A command makes one and passes it down. A service with a
// thread of its own makes a child of it, so that it can end that thread and nothing else. Any
// thread may call.
#pragma once

#include <stdbool.h>

#include "base/memory.h"

typedef struct cm_stop cm_stop;

/** It is requested whenever `parent` is. `parent` may be NULL, and must outlive it. */
cm_stop *cm_stop_create(const cm_stop *parent);
void cm_stop_destroy(cm_stop *stop);
CM_DEFINE_DROP(cm_stop)

void cm_stop_request(cm_stop *stop);
/** False for NULL. */
bool cm_stop_is_requested(const cm_stop *stop);
/** Sleeps, and returns true as soon as it is requested. */
bool cm_stop_wait(const cm_stop *stop, int64_t timeout_ms);
/** Sleeps until it is requested. */
void cm_stop_await(const cm_stop *stop);
