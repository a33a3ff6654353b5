// Who may change things. There are no accounts: a token does, or a login proxy's word.
#pragma once

#include "http/keys.h"
#include "http/request.h"

/** All zero lets no one write. */
typedef struct {
    cm_keys tokens;
    const char *user_header; // May be NULL.
} cm_access;

static inline void cm_access_deinit(cm_access *access) { cm_keys_deinit(&access->tokens); }

typedef struct {
    bool may_write, has_cookie;
    cm_str name; // May be empty. It lives as long as the request.
} cm_visitor;

cm_visitor cm_access_identify(const cm_access *access, cm_request *request);
/** Whether a page of another site made the browser send it. `page_url` may be NULL. */
bool cm_access_is_cross_site(const cm_request *request, const char *page_url);
/** Has the browser keep a login. An empty token ends it. */
void cm_access_set_cookie(cm_request *request, cm_str token, cm_str name);
