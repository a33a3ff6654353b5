#include "queue/delivery_metrics.h"

#include "base/clock.h"
#include "base/metrics.h"
#include "queue/routing.h"

static cm_counter *events[CM_TOPIC_COUNT], *failures[CM_FAILURE_COUNT];
static cm_histogram *latency;

static cm_counter *rejections(const char *code) {
    return cm_metrics_counter("Reports on the rejected topic.",
                              "crashmill_rejections_total{reason=\"%s\"}", code);
}

void cm_delivery_metrics_init(void) {
    static const char *const outcomes[CM_TOPIC_COUNT] = {
        [CM_TOPIC_GROUPED] = "cluster",
        [CM_TOPIC_UNSYMBOLICATED] = "symbolication_failure",
        [CM_TOPIC_REJECTED] = "rejected",
        [CM_TOPIC_PROFILES] = "profile",
    };
    for (cm_topic topic = 0; topic < CM_TOPIC_COUNT; topic++)
        if (outcomes[topic])
            events[topic] =
                cm_metrics_counter("Reports whose outcome the broker has.",
                                   "crashmill_events_total{outcome=\"%s\"}", outcomes[topic]);
    for (cm_failure failure = CM_FAILURE_NONE + 1; failure < CM_FAILURE_COUNT; failure++)
        failures[failure] =
            cm_metrics_counter("Results in the failure bucket.",
                               "crashmill_failures_total{reason=\"%s\"}", cm_failure_name(failure));
    for (cm_code code = CM_MALFORMED; code <= CM_UNAVAILABLE; code++)
        rejections(cm_code_name(code));
    rejections(CM_POISON);
    latency =
        cm_metrics_histogram("From a report's Kafka timestamp until its outcome is there too.",
                             "crashmill_latency_seconds");
}

void cm_delivery_metrics_count(const cm_output *output) {
    if (!events[output->topic])
        return;
    if (output->topic == CM_TOPIC_UNSYMBOLICATED)
        (*failures[output->failure])++;
    if (output->topic == CM_TOPIC_REJECTED)
        (*rejections(cm_output_refusal_code(output)))++;
    int64_t sent_ms = output->input->time_ms;
    if (sent_ms > 0)
        cm_histogram_add(latency, cm_clock_wall_us() / 1000 - sent_ms);
    (*events[output->topic])++;
}
