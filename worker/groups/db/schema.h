#pragma once

enum { CM_SCHEMA_VERSION = 3 };

/** The SQL of step N takes a database from version N to N + 1. A released step never changes. */
extern const char *const cm_schema_steps[CM_SCHEMA_VERSION];

/** SQL for the ids of the variants that a group sums up. */
#define CM_VARIANTS_OF(group)                                                                      \
    " (SELECT id FROM variants WHERE signature = " group " OR family = " group ")"
