// The families or signatures as a list for a terminal, largest first.
#pragma once

#include "groups/query/queries.h"

typedef struct {
    const char *db_path;
    cm_filter filter;
    bool as_json; // One line for each.
} cm_top_config;

bool cm_top_list(const cm_top_config *config, cm_buf *out, cm_error *err);
