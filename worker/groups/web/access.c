#include "groups/web/access.h"

#include "groups/web/parameters.h"
#include "http/client.h"

#define COOKIE "crashmill_login"

enum { LOGIN_SECONDS = 30 * 24 * 3600, LONGEST_NAME = 100 };

cm_visitor cm_access_identify(const cm_access *access, cm_request *request) {
    cm_str user =
        access->user_header ? cm_request_header(request, access->user_header) : (cm_str){0};
    if (user.size || cm_keys_hold(&access->tokens, cm_request_bearer(request)))
        return (cm_visitor){.may_write = true, .name = user};
    cm_str rest =
        cm_str_of(MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND, COOKIE));
    if (!cm_keys_hold(&access->tokens, cm_form_unescape(cm_str_cut(&rest, ":"), &request->arena)))
        return (cm_visitor){0};
    return (cm_visitor){true, true, cm_form_unescape(rest, &request->arena)};
}

static cm_str host_and_port(cm_str url) {
    cm_str_cut(&url, "://");
    return cm_str_cut(&url, "/");
}

// Browsers send Sec-Fetch-Site only over HTTPS and to localhost, and Origin with every POST.
bool cm_access_is_cross_site(const cm_request *request, const char *page_url) {
    cm_str site = cm_request_header(request, "Sec-Fetch-Site"),
           origin = cm_request_header(request, "Origin");
    if (site.size)
        return !cm_str_is(site, "same-origin") && !cm_str_is(site, "none");
    cm_str from = host_and_port(origin);
    bool is_own = cm_str_equal_nocase(from, cm_request_header(request, "Host")) ||
                  cm_str_equal_nocase(from, host_and_port(cm_str_of(page_url)));
    return origin.size && !(from.size && is_own);
}

// With no Path, it holds for the folder that the page is in, whatever a proxy calls that.
void cm_access_set_cookie(cm_request *request, cm_str token, cm_str name) {
    CM_SCOPED(cm_buf) cookie = {0};
    cm_buf_add(&cookie, COOKIE "=");
    cm_url_add_escaped(&cookie, token, false);
    cm_buf_add_char(&cookie, ':');
    cm_url_add_escaped(&cookie, cm_str_clip(name, LONGEST_NAME), false);
    cm_buf_printf(&cookie, "; Max-Age=%d; HttpOnly; SameSite=Lax%s", token.size ? LOGIN_SECONDS : 0,
                  cm_str_starts(cm_request_header(request, "Origin"), "https:") ? "; Secure" : "");
    cm_request_add_header(request, "Set-Cookie", cm_buf_str(&cookie));
}
