// What the intake answers, as schemas/openapi.json describes. routes.c has the table. A route first
// admits a request by its headers (clients.c), and answers it once the body has come (reports.c and
// symbols.c). contents.h and annotations.h read bodies.
#pragma once

#include "http/keys.h"
#include "http/request.h"
#include "intake/report_sink.h"
#include "symbols/downloads.h"

/** What the routes share. Many threads use it at once. */
typedef struct {
    cm_report_sink *sink;
    cm_engine *engine;
    cm_downloads *downloads; // May be NULL.
    cm_keys client_keys, upload_tokens;
    cm_store *store;
    cm_converter_config converter;
    uint64_t upload_mib; // The largest debug file.
    const cm_stop *stop;
} cm_services;

/** Each kind has a limit of its own on the requests that are answered at once, so that a slow kind
 *  holds up no other. */
typedef enum {
    CM_ROUTE_STATUS, // These take no body, and never wait.
    CM_ROUTE_REPORTS,
    CM_ROUTE_SYMBOLICATE,
    CM_ROUTE_CHUNKS,
    CM_ROUTE_FILES, // The body goes to a temporary file.
    CM_ROUTE_KIND_COUNT,
} cm_route_kind;

typedef struct {
    const char *methods; // As in an Allow header.
    const char *path;    // A pattern, as in http/router.h.
    cm_route_kind kind;
    /** Sees the request before its body, and may refuse it. May be NULL. */
    bool (*admit)(const cm_services *services, cm_request *request);
    void (*answer)(const cm_services *services, cm_request *request);
} cm_intake_route;

/** The route for the path, or NULL. `parameter` is as for cm_route_matches. */
const cm_intake_route *cm_intake_route_find(cm_str path, cm_str *parameter);
/** Sentry's SDKs delete a report after any status, and keep it for later when none comes. So this
 * is true for their routes. */
bool cm_intake_hides_failures(cm_str path);

// clients.c
/** A request needs a client key, wherever it carries one. */
bool cm_admit_client(const cm_services *services, cm_request *request);
/** An envelope may carry its key in the body instead, so it is checked twice. */
bool cm_admit_envelope(const cm_services *services, cm_request *request);
bool cm_admit_envelope_dsn(const cm_services *services, cm_request *request, cm_str dsn);
/** For what changes or shows the symbols. A client key will not do: it ships in programs. */
bool cm_admit_uploader(const cm_services *services, cm_request *request);
/** The same for Breakpad's sym_upload, which has its token in `?key=`. */
bool cm_admit_sym_upload(const cm_services *services, cm_request *request);

// reports.c
void cm_answer_crashes(const cm_services *services, cm_request *request);
void cm_answer_envelope(const cm_services *services, cm_request *request);
void cm_answer_event(const cm_services *services, cm_request *request);
void cm_answer_minidump(const cm_services *services, cm_request *request);
void cm_answer_symbolicate(const cm_services *services, cm_request *request);

// sentry_sessions.c
/** Makes the sessions in an envelope safe, or else refuses the request. */
bool cm_keep_sessions(const cm_services *services, cm_request *request, bool has_crash);

// symbols.c
void cm_answer_symbols(const cm_services *services, cm_request *request);
/** Converts a file, and appends the converter's lines to the reply. A fault sets the status. */
void cm_add_uploaded_file(const cm_services *services, cm_request *request, int fd, cm_str name);

// sym_upload.c
void cm_answer_symbol_status(const cm_services *services, cm_request *request);
void cm_answer_upload_start(const cm_services *services, cm_request *request);
void cm_answer_upload(const cm_services *services, cm_request *request);

// sentry_chunks.c
void cm_answer_chunks(const cm_services *services, cm_request *request);
void cm_answer_assemble(const cm_services *services, cm_request *request);

// sentry_releases.c
void cm_answer_identity(const cm_services *services, cm_request *request);
void cm_answer_release(const cm_services *services, cm_request *request);
void cm_answer_nothing(const cm_services *services, cm_request *request);
void cm_answer_deploy(const cm_services *services, cm_request *request);
