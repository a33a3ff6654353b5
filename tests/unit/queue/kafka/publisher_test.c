// The publisher, with a producer that stands in for the broker.
#include "queue/kafka/publisher.h"

#include "queue/delivery_metrics.h"
#include "queue/kafka/inflight.h"
#include "queue/kafka/producer.h"
#include "queue/reports.h"

#include "base/clock.h"

struct cm_producer {
    cm_producer_plan plan;
};

static struct {
    rd_kafka_resp_err_t answers[CM_TOPIC_COUNT]; // The first for each topic. Then it takes all.
    _Atomic(cm_output *) unanswered;
    _Atomic bool is_silent;
    int taken[CM_TOPIC_COUNT];
} broker;

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)
cm_producer *cm_producer_create(const cm_kafka *kafka, const cm_producer_plan *plan,
                                cm_error *err) {
    return memcpy(cm_alloc(1, sizeof *plan), plan, sizeof *plan);
}

void cm_producer_destroy(cm_producer *producer) { free(producer); }

rd_kafka_resp_err_t cm_producer_send(cm_producer *producer, const cm_outgoing *message) {
    rd_kafka_headers_destroy(message->headers);
    broker.unanswered = message->token;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

void cm_producer_poll(cm_producer *producer, int timeout_ms) {
    cm_output *output = broker.unanswered;
    cm_clock_sleep_ms(1);
    if (!output || broker.is_silent)
        return;
    broker.unanswered = NULL;
    const rd_kafka_message_t report = {broker.answers[output->topic], ._private = output};
    broker.answers[output->topic] = RD_KAFKA_RESP_ERR_NO_ERROR;
    broker.taken[output->topic] += !report.err;
    producer->plan.on_delivery(NULL, &report, producer->plan.context);
}
// NOLINTEND(misc-unused-parameters)

typedef struct {
    const char *name, *store;
    rd_kafka_resp_err_t grouped, rejected;
    cm_topic arrives_on; // CM_TOPIC_COUNT for nowhere.
    bool is_fault;
} delivery;

static void deliver(const delivery *each) {
    fixture with;
    fixture_init(&with, NULL);
    cm_error err;
    CM_AUTO(cm_store) store = cm_store_create(each->store ? each->store : with.folder, &err);
    CM_AUTO(cm_stop) stop = cm_stop_create(NULL);
    const cm_kafka kafka = {.config.store = store, .stop = stop};
    cm_fault fault = {.stop = stop};
    memset(&broker, 0, sizeof broker);
    broker.answers[CM_TOPIC_GROUPED] = each->grouped;
    broker.answers[CM_TOPIC_REJECTED] = each->rejected;
    broker.is_silent = true;
    cm_publisher *publisher = cm_publisher_create(&kafka, &fault, &err);

    routed made;
    routed_init(&made, &with, cm_str_of(GROUPED_REPORT));
    cm_inflight *inflight = cm_inflight_create(false);
    cm_open_batch *open = cm_alloc(1, sizeof *open);
    open->batch.messages[open->batch.count++] = made.input;
    cm_inflight_add(inflight, open);
    assert_true(cm_inflight_take(inflight, 0, &made.outputs[0]->batch));
    cm_publisher_send(publisher, made.outputs[0]);
    cm_batch_release(&open->batch, true);
    assert_false(cm_inflight_await_empty(inflight, 0));

    broker.is_silent = false;
    if (each->store) { // It waits for that store until it is stopped.
        assert_false(cm_inflight_await_empty(inflight, 100));
        cm_stop_request(stop);
    }
    assert_true(cm_inflight_await_empty(inflight, 10000));
    cm_publisher_destroy(publisher);
    rd_kafka_topic_partition_list_t *offsets = cm_inflight_offsets(inflight, "t", true);
    for (cm_topic topic = 0; topic < CM_TOPIC_COUNT; topic++)
        assert_int_equal(broker.taken[topic], topic == each->arrives_on);
    if (offsets->cnt != (each->arrives_on != CM_TOPIC_COUNT) || fault.is_set != each->is_fault)
        fail_msg("%s: %d offsets", each->name, offsets->cnt);
    rd_kafka_topic_partition_list_destroy(offsets);
    cm_inflight_destroy(inflight);
    fixture_deinit(&with);
}

TEST(an_offset_may_be_committed_only_once_the_broker_has_something) {
    const rd_kafka_resp_err_t ok = RD_KAFKA_RESP_ERR_NO_ERROR,
                              large = RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
    const delivery cases[] = {
        {"delivered", NULL, ok, ok, CM_TOPIC_GROUPED, false},
        {"refused", NULL, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, ok, CM_TOPIC_COUNT, true},
        {"too large", NULL, large, ok, CM_TOPIC_REJECTED, false},
        {"too large twice", NULL, large, large, CM_TOPIC_REJECTED, false},
        {"too large, and the store is away", "/proc/no/store", large, large, CM_TOPIC_COUNT, false},
    };
    cm_delivery_metrics_init();
    for (size_t i = 0; i < CM_COUNT(cases); i++)
        deliver(&cases[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_offset_may_be_committed_only_once_the_broker_has_something)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
