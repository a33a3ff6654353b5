// Serves the pages, and the same rows as JSON.
#pragma once

#include "groups/web/access.h"

/** What the page needs to show complete commands. Each text may be NULL. */
typedef struct {
    const char *first_steps; // For a page with no crashes.
    const char *store, *brokers;
    bool is_run; // The page is part of `run`, which reprocesses by itself.
} cm_advice;

typedef struct {
    const char *db_path;             // The file need not exist yet.
    const char *address, *flag_name; // As for `cm_listen`.
    const char *page_url; // Its host is answered to, beside localhost and addresses. May be NULL.
    const cm_access *access;
    cm_advice advice;
} cm_page_server_config;

typedef struct cm_page_server cm_page_server;

/** It serves from here on, and borrows what the configuration points to. */
cm_page_server *cm_page_server_create(const cm_page_server_config *config, cm_error *err);
/** Accepts NULL. */
void cm_page_server_destroy(cm_page_server *server);
int cm_page_server_port(const cm_page_server *server);
