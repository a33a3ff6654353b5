// Serves the pages, and the same rows as JSON. It only reads the database.
#pragma once

#include "base/error.h"

typedef struct {
    const char *db_path;             // The file need not exist yet.
    const char *address, *flag_name; // As for `cm_listen`.
    const char *page_url; // Its host is answered to, beside localhost and addresses. May be NULL.
    const char *first_steps; // What a page with no crashes shows. May be NULL.
} cm_page_server_config;

typedef struct cm_page_server cm_page_server;

/** It serves from here on, and borrows what the configuration points to. */
cm_page_server *cm_page_server_create(const cm_page_server_config *config, cm_error *err);
/** Accepts NULL. */
void cm_page_server_destroy(cm_page_server *server);
int cm_page_server_port(const cm_page_server *server);
