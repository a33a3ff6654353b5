#include "intake/grpc/call.h"

#include "base/cursor.h"
#include "base/inflate.h"
#include "base/metrics.h"
#include "profile/session.h"
#include "profile/session_fields.h"

#define METHOD "/bistouri.v1.CaptureService/ReportSession"

enum { PREFIX_SIZE = 5, MOST_HELD_BYTES = 256 << 20 };

void cm_grpc_call_deinit(cm_grpc_call *call) {
    call->service->held_bytes -= call->held_bytes;
    call->held_bytes = 0;
    cm_buf_deinit(&call->request);
}

static void decide(cm_grpc_call *call, cm_grpc_status status) {
    call->is_decided = true;
    call->status = status;
    call->http_status = !call->is_post ? "405" : !call->is_grpc ? "415" : "200";
    cm_grpc_call_deinit(call); // The message is of no more use.
    ++*cm_metrics_counter("gRPC calls, by their status code.",
                          "crashmill_grpc_calls_total{code=\"%d\"}", (int)status);
}

#define refuse(call, status, ...)                                                                  \
    (cm_error_set(&(call)->reason, CM_MALFORMED, __VA_ARGS__), decide(call, status))

// Refuses for the reason that the call holds already.
static void refuse_as(cm_grpc_call *call, cm_grpc_status if_malformed) {
    cm_code code = call->reason.code;
    decide(call, code == CM_TOO_LARGE     ? CM_GRPC_RESOURCE_EXHAUSTED
                 : code == CM_UNAVAILABLE ? CM_GRPC_UNAVAILABLE
                                          : if_malformed);
}

static bool hold(cm_grpc_call *call, size_t size) {
    call->held_bytes += size;
    if ((call->service->held_bytes += size) <= MOST_HELD_BYTES)
        return true;
    refuse(call, CM_GRPC_UNAVAILABLE, "too many large sessions are under way; try again");
    return false;
}

void cm_grpc_call_take_header(cm_grpc_call *call, cm_str name, cm_str value) {
    if (cm_str_is(name, ":method")) {
        call->is_post = cm_str_is(value, "POST");
    } else if (cm_str_is(name, ":path")) {
        call->is_our_method = cm_str_is(value, METHOD);
    } else if (cm_str_is(name, "content-type")) {
        value = cm_str_trim(cm_str_head(value, cm_str_find(value, ";")));
        call->is_grpc = cm_str_is_nocase(value, "application/grpc") ||
                        cm_str_is_nocase(value, "application/grpc+proto");
    } else if (cm_str_is(name, "grpc-encoding")) {
        call->encoding = cm_str_is(value, "identity") ? CM_GRPC_IDENTITY
                         : cm_str_is(value, "gzip") || cm_str_is(value, "deflate")
                             ? CM_GRPC_ZLIB
                             : CM_GRPC_OTHER_ENCODING;
    } else if (cm_str_is(name, "authorization")) {
        call->has_key = cm_str_is_nocase(cm_str_next_word(&value), "bearer") &&
                        cm_keys_hold(call->service->client_keys, value);
    }
}

void cm_grpc_call_end_headers(cm_grpc_call *call) {
    if (call->is_decided)
        return;
    if (!call->is_post || !call->is_grpc)
        refuse(call, CM_GRPC_INTERNAL, "this port takes only a POST of application/grpc");
    else if (!call->is_our_method)
        refuse(call, CM_GRPC_UNIMPLEMENTED, "the only method is " METHOD);
    else if (!call->has_key && call->service->client_keys->count)
        refuse(call, CM_GRPC_UNAUTHENTICATED, "send a client key as 'authorization: Bearer KEY'");
    else if (call->encoding == CM_GRPC_OTHER_ENCODING)
        refuse(call, CM_GRPC_UNIMPLEMENTED, "a message may be compressed with gzip or deflate");
}

// After a flag for compression comes the message's size.
static size_t declared_size(const cm_grpc_call *call) {
    return cm_cursor_u32(
        &(cm_cursor){.rest = cm_str_skip(cm_buf_str(&call->request), 1), .big_endian = true});
}

void cm_grpc_call_take_data(cm_grpc_call *call, cm_str bytes) {
    if (call->is_decided || !hold(call, bytes.size))
        return;
    cm_buf_add_str(&call->request, bytes);
    if (declared_size(call) > CM_MAX_REPORT_BYTES)
        refuse(call, CM_GRPC_RESOURCE_EXHAUSTED, "the session is larger than the limit of %d MiB",
               CM_MAX_REPORT_BYTES >> 20);
    else if (call->request.size > PREFIX_SIZE + declared_size(call))
        refuse(call, CM_GRPC_UNIMPLEMENTED, "ReportSession takes one message, not several");
}

void cm_grpc_call_time_out(cm_grpc_call *call) {
    if (!call->is_decided)
        refuse(call, CM_GRPC_DEADLINE_EXCEEDED, "the session did not arrive within %g seconds",
               (double)call->service->timeout_ms / 1000);
}

static void inflate_message(cm_grpc_call *call, cm_str *message) {
    cm_buf packed = call->request;
    call->request = (cm_buf){0};
    if (!cm_inflate(*message, CM_MAX_REPORT_BYTES, &call->request, &call->reason))
        refuse_as(call, CM_GRPC_INTERNAL);
    else if (hold(call, call->request.size))
        *message = cm_buf_str(&call->request);
    cm_buf_deinit(&packed);
}

static cm_str take_message(cm_grpc_call *call) {
    cm_str message = cm_str_skip(cm_buf_str(&call->request), PREFIX_SIZE);
    if (!call->request.size)
        refuse(call, CM_GRPC_UNIMPLEMENTED, "ReportSession takes one message, and got none");
    else if (call->request.size < PREFIX_SIZE + declared_size(call))
        refuse(call, CM_GRPC_INTERNAL, "the message is cut short");
    else if (call->request.data[0] == 1 && call->encoding == CM_GRPC_ZLIB)
        inflate_message(call, &message);
    else if (call->request.data[0] != 0)
        refuse(call, CM_GRPC_INTERNAL, "the message is compressed, and grpc-encoding is not set");
    return message;
}

// It is read as a worker will read it, so that what is accepted here is not rejected there.
static bool read_session(cm_str message, cm_arena *arena, cm_raw_report *raw_report,
                         cm_error *err) {
    CM_AUTO(cm_report_reader) reader = cm_report_reader_create();
    CM_SCOPED(cm_arena) scratch = {0};
    cm_report report;
    if (!cm_session_check(message, err))
        return false;
    bool is_session = cm_session_probe(message);
    if (is_session && !cm_report_read(reader, message, NULL, &scratch, &report, err))
        return false;
    if (!is_session || !report.crash.profile)
        return cm_fail(err, CM_MALFORMED, "the session has no id, no metadata and no traces");
    // The id points into the message, or is not the session's own and is replaced.
    return cm_raw_report_init(raw_report, &report, &(cm_origin){0}, arena, err);
}

static bool prepare(cm_grpc_call *call, cm_arena *arena, cm_raw_report *raw_report) {
    while (sem_wait(&call->service->readers) != 0)
        continue;
    cm_str message = take_message(call);
    if (!call->is_decided && !read_session(message, arena, raw_report, &call->reason))
        refuse_as(call, CM_GRPC_INVALID_ARGUMENT);
    sem_post(&call->service->readers);
    return !call->is_decided;
}

void cm_grpc_calls_finish(cm_grpc_call *const *calls, size_t count) {
    CM_SCOPED(cm_arena) arena = {0};
    cm_raw_report *raw_reports = CM_ARENA_NEW(&arena, cm_raw_report, count);
    bool *is_safe = CM_ARENA_NEW(&arena, bool, count);
    size_t accepted = 0;
    for (size_t i = 0; i < count; i++)
        accepted += prepare(calls[i], &arena, &raw_reports[accepted]);
    cm_error err = {0};
    if (accepted)
        cm_report_sink_keep_all(calls[0]->service->sink, raw_reports, accepted, is_safe, &err);
    for (size_t i = 0, next = 0; i < count; i++) {
        if (calls[i]->is_decided)
            continue;
        calls[i]->reason = err;
        decide(calls[i], is_safe[next++] ? CM_GRPC_OK : CM_GRPC_UNAVAILABLE);
    }
}
