#pragma once

#include <stddef.h>

/** The CPUs that this process may use, within its container's quota. */
size_t cm_usable_cpus(void);
