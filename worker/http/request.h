// One HTTP request and its reply, as a route sees them.
#pragma once

#include <microhttpd.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

typedef struct {
    struct MHD_Connection *connection;
    const char *method, *path;
    bool hides_failures; // A failure that may pass closes the connection, with no status.
    void *state;         // The handler's own.
    cm_str parameter;    // What stood for the braces in the route's path.
    cm_buf body;
    int body_fd; // Instead of `body`, on a route that takes files.
    cm_arena arena;
    unsigned status;  // 0 until it is answered.
    bool is_finished; // The handler is done with it.
    const char *reply_type, *allowed_methods;
    const char *reply_headers[3][2]; // Further names and values, ending with a NULL name.
    cm_buf reply;
    cm_error cause; // Of a refusal, for the log.
} cm_request;

#define CM_TYPE_JSON "application/json"
#define CM_TYPE_JSON_LINES "application/x-ndjson"
#define CM_TYPE_METRICS "text/plain; version=0.0.4; charset=utf-8"
#define CM_TYPE_TEXT "text/plain; charset=utf-8"

void cm_request_deinit(cm_request *request);

/** Both are empty where the request has none. They live as long as the request. */
cm_str cm_request_header(const cm_request *request, const char *name);
cm_str cm_request_query(const cm_request *request, const char *name);
/** The secret in `Authorization: Bearer`. */
cm_str cm_request_bearer(const cm_request *request);
/** The value of `name` in a header such as `form-data; name="a"` or `Sentry a=1, b=2`. */
cm_str cm_header_parameter(cm_str header, const char *name);

/** Refuses any other method. `methods` is a literal, as in an Allow header. */
bool cm_request_allow_methods(cm_request *request, const char *methods);
/** Undoes the body's Content-Encoding, up to a report's size limit, or else refuses the request. */
bool cm_request_decode(cm_request *request);

/** Sets the status 200. The caller appends the reply to the result. */
cm_buf *cm_request_succeed(cm_request *request, const char *type);
/** Copies the value. A reply has room for two. */
void cm_request_add_header(cm_request *request, const char *name, cm_str value);
/** Both replace the reply with an error, and return false. */
bool cm_request_refuse(cm_request *request, const cm_error *err);
__attribute__((format(printf, 3, 4))) bool
cm_request_refuse_as(cm_request *request, unsigned status, const char *format, ...);
/** Appends an error line to a reply of several lines. The gravest error sets the status. */
void cm_request_add_error(cm_request *request, const cm_error *err);
/** Sets the status as that does, for a line that is already there. */
void cm_request_note_error(cm_request *request, const cm_error *err);

/** Whether the request was refused in a way that `hides_failures` hides. */
bool cm_request_gets_no_status(const cm_request *request);
