// What `serve` answers: schemas/openapi.json.
#pragma once

#include "intake/keys.h"
#include "intake/report_sink.h"
#include "intake/router.h"
#include "symbols/downloads.h"

struct cm_services {
    cm_report_sink *sink;
    cm_engine *engine;
    cm_downloads *downloads; // May be NULL.
    cm_keys client_keys, upload_tokens;
    cm_store *store;
    const char *store_location;
    cm_limits conversion;
};

extern const cm_route cm_routes[];

// intake/clients.c
/** A request needs a client key, wherever it carries one. */
bool cm_admit_client(const cm_services *services, cm_request *request);
/** An envelope may carry its key in the body instead, so it is checked twice. */
bool cm_admit_envelope(const cm_services *services, cm_request *request);
bool cm_admit_envelope_dsn(const cm_services *services, cm_request *request, cm_str dsn);
/** For what changes or shows the symbols. A client key will not do: it ships in programs. */
bool cm_admit_uploader(const cm_services *services, cm_request *request);

// intake/reports.c
void cm_answer_crashes(const cm_services *services, cm_request *request);
void cm_answer_envelope(const cm_services *services, cm_request *request);
void cm_answer_event(const cm_services *services, cm_request *request);
void cm_answer_minidump(const cm_services *services, cm_request *request);
void cm_answer_symbolicate(const cm_services *services, cm_request *request);

// intake/symbols.c
void cm_answer_symbols(const cm_services *services, cm_request *request);
