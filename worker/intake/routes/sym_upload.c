// Version 2 of Breakpad's protocol. The file is converted when it is put, so the server keeps
// nothing between the steps. sym_upload reads the answers with patterns that need their spaces.
#include "base/text.h"
#include "http/client.h"
#include "intake/routes/routes.h"

void cm_answer_symbol_status(const cm_services *services, cm_request *request) {
    cm_str rest = request->parameter;
    cm_store_query query = {.id = cm_str_cut(&rest, ":checkStatus")};
    cm_store_find(services->store, &query, 1);
    // A file may add lines or unwind rules to what the store has.
    bool is_whole = query.error.code == CM_OK && query.entry.info.detail >= CM_DETAIL_LINES &&
                    query.entry.unwind.size;
    cm_buf_printf(cm_request_succeed(request, CM_TYPE_JSON), "{\"status\": \"%s\"}\n",
                  is_whole ? "FOUND" : "MISSING");
}

void cm_answer_upload_start(const cm_services *services, cm_request *request) {
    (void)services;
    bool is_secure = MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_PROTOCOL) ||
                     cm_str_is(cm_request_header(request, "X-Forwarded-Proto"), "https");
    CM_SCOPED(cm_buf) url = {0};
    cm_buf_printf(&url, "%s://%.*s/v1/uploads/upload?key=", is_secure ? "https" : "http",
                  CM_STR_ARG(cm_request_header(request, "Host")));
    cm_url_add_escaped(&url, cm_request_query(request, "key"), false);
    cm_buf *out = cm_request_succeed(request, CM_TYPE_JSON);
    cm_buf_add(out, "{\"uploadKey\": \"upload\", \"uploadUrl\": ");
    cm_text_add_json(out, cm_buf_str(&url));
    cm_buf_add(out, "}\n");
}

void cm_answer_upload(const cm_services *services, cm_request *request) {
    if (cm_str_ends(request->parameter, ":complete"))
        cm_buf_add(cm_request_succeed(request, CM_TYPE_JSON), "{\"result\": \"OK\"}\n");
    else
        cm_answer_symbols(services, request);
}
