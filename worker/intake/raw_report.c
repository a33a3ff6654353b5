#include "intake/raw_report.h"

#include <sys/random.h>

#include "base/clock.h"
#include "report/wrapper.h"

bool cm_raw_report_init(cm_raw_report *raw_report, const cm_report *report,
                        const cm_origin *defaults, cm_arena *arena, cm_error *err) {
    *raw_report = (cm_raw_report){report->crash.origin, report->body};
    cm_origin *origin = &raw_report->origin;
    if (!report->has_own_id) // Two users' crashes may be alike to the byte, and are still two.
        origin->id = defaults->id;
    if (!origin->id.size) {
        cm_hash random;
        if (getentropy(&random, sizeof random) != 0)
            return cm_fail_errno(err, "getentropy");
        origin->id = cm_arena_copy(arena, cm_str_of(cm_hash_to_hex(random).text));
    }
    origin->project = cm_str_or(origin->project, defaults->project);
    origin->release = cm_str_or(origin->release, defaults->release);
    origin->user = cm_str_or(origin->user, defaults->user);
    if (!origin->received_at.size)
        origin->received_at =
            cm_arena_copy(arena, cm_str_of(cm_clock_timestamp(cm_clock_wall_us() / 1000000).text));
    return CM_MAX(origin->id.size, origin->project.size) <= CM_MAX_NAME_BYTES ||
           cm_fail(err, CM_TOO_LARGE, "the id or the project is longer than the limit of %d bytes",
                   CM_MAX_NAME_BYTES);
}

static rd_kafka_resp_err_t produce(const cm_raw_report_route *route, const cm_origin *origin,
                                   cm_str ref, cm_str body, void *token) {
    CM_SCOPED(cm_buf) key = {0};
    CM_SCOPED(cm_buf) message = {0};
    cm_kafka_add_key(origin->project, origin->id, &key);
    cm_wrapper_write(origin, ref, &message);
    cm_buf_add_str(&message, body);
    return cm_producer_send(route->producer, &(cm_outgoing){route->topic, cm_buf_str(&key),
                                                            cm_buf_str(&message), .token = token});
}

bool cm_raw_report_produce(const cm_raw_report *raw_report, const cm_raw_report_route *route,
                           void *token, cm_error *err) {
    rd_kafka_resp_err_t error =
        produce(route, &raw_report->origin, (cm_str){0}, raw_report->body, token);
    if (cm_kafka_is_too_large(error)) {
        cm_store_key ref;
        if (!route->store)
            return cm_fail(err, CM_TOO_LARGE,
                           "at %zu bytes the report is too large for %s; give --store to send it "
                           "by way of the store",
                           raw_report->body.size, route->topic);
        if (!cm_store_put_report(route->store, raw_report->body, &ref, err))
            return false;
        error = produce(route, &raw_report->origin, cm_str_of(ref.text), (cm_str){0}, token);
    }
    return !error || cm_fail(err, CM_UNAVAILABLE, "not sent: %s", rd_kafka_err2str(error));
}
