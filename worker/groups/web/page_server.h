// Serves the pages, and the same rows as JSON. It only reads the database.
#pragma once

#include "base/error.h"
#include "process/stop.h"

typedef struct {
    const char *db_path;  // The file need not exist yet.
    const char *address;  // HOST:PORT.
    const char *page_url; // Its host is answered to, beside localhost and addresses. May be NULL.
} cm_page_server_config;

/** Serves until `stop` is requested. It fails only at the start. */
bool cm_page_server_run(const cm_page_server_config *config, const cm_stop *stop, cm_error *err);
