#pragma once

#include "groups/web/access.h"
#include "store/store.h"

/** What the page needs to show complete commands. Each text may be NULL. */
typedef struct {
    const char *first_steps; // For a page with no crashes.
    const char *store, *brokers, *topic_prefix;
    bool is_run; // The page is part of `run`, which reprocesses by itself.
} cm_advice;

typedef struct {
    const char *db_path;             // The file need not exist yet.
    const char *address, *flag_name; // As for `cm_listen`.
    const char *page_url; // Its host is answered to, beside localhost and addresses. May be NULL.
    const cm_access *access;
    cm_advice advice;
    cm_store *store; // For source text. May be NULL.
} cm_page_server_config;
