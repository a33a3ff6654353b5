// Serves the pages, and the same rows as JSON.
#pragma once

#include "groups/web/config.h"

typedef struct cm_page_server cm_page_server;

/** It serves from here on, and borrows what the configuration points to. */
cm_page_server *cm_page_server_create(const cm_page_server_config *config, cm_error *err);
/** Accepts NULL. */
void cm_page_server_destroy(cm_page_server *server);
int cm_page_server_port(const cm_page_server *server);
