#include "intake/grpc/call.h"
#include "unit.h"

// A session with the id "labelled" and one trace, as protobuf's own library writes it.
#define SESSION "\n\x08labelled\"\x0e\n\n\x12\x08\x12\x06\n\x04main\x10\x01"
#define SIZE "\0\0\0\x1a"
#define WHOLE CM_LITERAL("\0" SIZE SESSION)

static bool is_sink_full;
static size_t kept_count;

// This stands in for the report sink.
bool cm_report_sink_keep_all(cm_report_sink *sink, const cm_raw_report *raw_reports, size_t count,
                             bool *is_safe, cm_error *err) {
    (void)sink;
    for (size_t i = 0; i < count; i++) {
        assert_true(cm_str_is(raw_reports[i].body, SESSION));
        is_safe[i] = !is_sink_full;
        kept_count += is_safe[i];
    }
    return !is_sink_full || cm_fail(err, CM_UNAVAILABLE, "full");
}

typedef struct {
    const char *header, *value; // It comes after the usual ones, and so replaces one of them.
    cm_str body;
    const char *http_status;
    cm_grpc_status status;
} call_case;

static void check(const call_case *each, const cm_keys *keys) {
    const char *const headers[][2] = {{":method", "POST"},
                                      {":path", "/bistouri.v1.CaptureService/ReportSession"},
                                      {"content-type", "application/grpc"},
                                      {each->header, each->value}};
    cm_grpc_service service = {.client_keys = keys};
    sem_init(&service.readers, 0, 1);
    CM_SCOPED(cm_grpc_call) call = {.service = &service};
    for (size_t i = 0; i < CM_COUNT(headers); i++)
        cm_grpc_call_take_header(&call, cm_str_of(headers[i][0]), cm_str_of(headers[i][1]));
    cm_grpc_call_end_headers(&call);
    for (size_t i = 0; i < each->body.size; i++)
        cm_grpc_call_take_data(&call, (cm_str){each->body.data + i, 1});
    kept_count = 0;
    if (!call.is_decided)
        cm_grpc_calls_finish(&(cm_grpc_call *){&call}, 1);
    assert_int_equal(call.status, each->status);
    assert_string_equal(call.http_status, each->http_status);
    assert_int_equal(kept_count, each->status == CM_GRPC_OK);
    assert_int_equal(service.held_bytes, 0);
}

TEST(each_fault_gets_its_status) {
    static const call_case cases[] = {
        {NULL, NULL, WHOLE, "200", CM_GRPC_OK},
        {"content-type", "application/x-www-form-urlencoded", WHOLE, "415", CM_GRPC_INTERNAL},
        {":method", "PUT", WHOLE, "405", CM_GRPC_INTERNAL},
        {":path", "/bistouri.v1.CaptureService/Other", WHOLE, "200", CM_GRPC_UNIMPLEMENTED},
        {"grpc-encoding", "snappy", CM_LITERAL("\1" SIZE SESSION), "200", CM_GRPC_UNIMPLEMENTED},
        {"grpc-encoding", "gzip", CM_LITERAL("\1" SIZE SESSION), "200", CM_GRPC_INTERNAL},
        {NULL, NULL, CM_LITERAL("\1" SIZE SESSION), "200", CM_GRPC_INTERNAL},
        {NULL, NULL, CM_LITERAL("\0\0\0\0\x1b" SESSION), "200", CM_GRPC_INTERNAL},
        {NULL, NULL, CM_LITERAL("\0\0"), "200", CM_GRPC_INTERNAL},
        {NULL, NULL, CM_LITERAL(""), "200", CM_GRPC_UNIMPLEMENTED},
        {NULL, NULL, CM_LITERAL("\0" SIZE SESSION "\0" SIZE SESSION), "200", CM_GRPC_UNIMPLEMENTED},
        {NULL, NULL, CM_LITERAL("\0\0\0\0\0"), "200", CM_GRPC_INVALID_ARGUMENT},
        {NULL, NULL, CM_LITERAL("\0\4\0\0\1"), "200", CM_GRPC_RESOURCE_EXHAUSTED},
    };
    for (size_t i = 0; i < CM_COUNT(cases); i++)
        check(&cases[i], &(cm_keys){0});
}

TEST(a_client_key_is_asked_for) {
    static const call_case cases[] = {
        {"other", "k-secret", WHOLE, "200", CM_GRPC_UNAUTHENTICATED},
        {"authorization", "Bearer wrong", WHOLE, "200", CM_GRPC_UNAUTHENTICATED},
        {"authorization", "Bearer k-secret", WHOLE, "200", CM_GRPC_OK},
    };
    CM_SCOPED(cm_keys) keys = {0};
    cm_keys_add(&keys, "k-secret");
    for (size_t i = 0; i < CM_COUNT(cases); i++)
        check(&cases[i], &keys);
}

TEST(a_session_that_is_not_kept_is_not_answered_ok) {
    is_sink_full = true;
    check(&(call_case){NULL, NULL, WHOLE, "200", CM_GRPC_UNAVAILABLE}, &(cm_keys){0});
    is_sink_full = false;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_gets_its_status),
        cmocka_unit_test(a_client_key_is_asked_for),
        cmocka_unit_test(a_session_that_is_not_kept_is_not_answered_ok),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
