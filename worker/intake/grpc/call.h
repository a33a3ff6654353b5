// One call of ReportSession: gRPC's rules, apart from HTTP/2's.
#pragma once

#include <semaphore.h>

#include "http/keys.h"
#include "http/listener.h"
#include "intake/report_sink.h"
#include "process/stop.h"

/** What the connections share. */
typedef struct {
    cm_report_sink *sink;
    const cm_keys *client_keys;
    int64_t timeout_ms;
    sem_t readers;             // Inflating and reading a session takes memory, so few do at once.
    _Atomic size_t held_bytes; // Of all the calls' messages.
    cm_stop *stop;
    cm_listener *listener;
} cm_grpc_service;

typedef enum {
    CM_GRPC_OK = 0,
    CM_GRPC_INVALID_ARGUMENT = 3,
    CM_GRPC_DEADLINE_EXCEEDED = 4,
    CM_GRPC_RESOURCE_EXHAUSTED = 8,
    CM_GRPC_UNIMPLEMENTED = 12,
    CM_GRPC_INTERNAL = 13,
    CM_GRPC_UNAVAILABLE = 14,
    CM_GRPC_UNAUTHENTICATED = 16,
} cm_grpc_status;

/** Set `service`, and zero the rest. */
typedef struct {
    cm_grpc_service *service;
    bool is_post, is_grpc, is_our_method, has_key;
    enum { CM_GRPC_IDENTITY, CM_GRPC_ZLIB, CM_GRPC_OTHER_ENCODING } encoding;
    cm_buf request;
    size_t held_bytes;
    // The answer, once `is_decided`. Input that comes after that is ignored.
    bool is_decided;
    const char *http_status;
    cm_grpc_status status;
    cm_error reason;
} cm_grpc_call;

void cm_grpc_call_deinit(cm_grpc_call *call);

// Each of these may decide the call.
void cm_grpc_call_take_header(cm_grpc_call *call, cm_str name, cm_str value);
void cm_grpc_call_end_headers(cm_grpc_call *call);
void cm_grpc_call_take_data(cm_grpc_call *call, cm_str bytes);
void cm_grpc_call_time_out(cm_grpc_call *call);
/** Decides calls that have arrived in full. It returns once their sessions are safe, or refused. */
void cm_grpc_calls_finish(cm_grpc_call *const *calls, size_t count);
