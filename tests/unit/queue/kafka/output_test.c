#include "queue/kafka/output.h"

#include "queue/reports.h"
#include "report/report.h"

static cm_queue *create_queue(cm_store *store) {
    return cm_kafka_queue_create(&(cm_kafka_config){"", "crashes", .store = store});
}

TEST(a_result_becomes_a_rejection_and_then_a_reference_to_the_same_report) {
    fixture with;
    fixture_init(&with, NULL);
    CM_AUTO(cm_queue) queue = create_queue(with.settings.store);
    const cm_kafka kafka = cm_kafka_of(queue, NULL);
    routed made;
    routed_init(
        &made, &with,
        cm_str_of("{\"schema\":\"crashmill.report/1\",\"release\":\"7\"}\n" GROUPED_REPORT));
    cm_output *output = made.outputs[0];
    cm_error err;

    assert_true(cm_output_shrink(output, &kafka, &err));
    assert_int_equal(output->topic, CM_TOPIC_REJECTED);
    assert_string_equal(cm_output_refusal_code(output), "too_large");
    assert_true(cm_str_equal(output->value, made.input.value));

    assert_true(cm_output_shrink(output, &kafka, &err));
    assert_false(output->is_dropped || cm_str_holds(output->value, "threads"));
    CM_AUTO(cm_report_reader) reader = cm_report_reader_create();
    CM_SCOPED(cm_arena) arena = {0};
    cm_report report;
    assert_true(cm_report_read(reader, output->value, with.settings.store, &arena, &report, &err));
    assert_true(cm_str_is(report.body, GROUPED_REPORT) &&
                cm_str_is(report.crash.origin.release, "7"));

    assert_false(cm_output_shrink(output, &kafka, &err));
    assert_int_equal(err.code, CM_DENIED);
    routed_deinit(&made);
    fixture_deinit(&with);
}

TEST(a_report_is_let_go_only_if_no_store_will_ever_take_it_and_it_has_a_result) {
    static const struct {
        const char *name, *store;
        cm_topic topic;
        cm_code code;
    } cases[] = {
        {"pending, and the store is away", "/proc/no/store", CM_TOPIC_PENDING, CM_UNAVAILABLE},
        {"rejected, and the store is away", "/proc/no/store", CM_TOPIC_REJECTED, CM_UNAVAILABLE},
        {"pending, and the store is read-only", "https://127.0.0.1:1", CM_TOPIC_PENDING, CM_OK},
        {"waiting, and the store is read-only", "https://127.0.0.1:1", CM_TOPIC_WAITING, CM_DENIED},
    };
    const cm_message input = {.value = CM_LITERAL(FAILED_REPORT), .topic = "crashes.raw"};
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        cm_error err = {0};
        CM_AUTO(cm_store) store = cm_store_create(cases[i].store, &err);
        CM_AUTO(cm_queue) queue = create_queue(store);
        const cm_kafka kafka = cm_kafka_of(queue, NULL);
        cm_output output = {&input, cases[i].topic, .value = input.value};
        bool ok = cm_output_shrink(&output, &kafka, &err);
        if ((ok ? CM_OK : err.code) != cases[i].code || output.is_dropped != ok)
            fail_msg("%s: %s", cases[i].name, err.text);
    }
}

TEST(only_a_message_that_was_refused_alone_is_too_large) {
    static const struct {
        size_t batch, message, next_batch;
        rd_kafka_resp_err_t error;
    } cases[] = {
        {1000, 999, 250, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE},
        {1000, 10, 250, RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE},
        {1000, 1000, 0, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE},
        {3, 0, 1, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE},
        {1, 0, 0, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE},
        {1000, 10, 0, RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED},
    };
    CM_AUTO(cm_queue) queue = create_queue(NULL);
    cm_kafka kafka = cm_kafka_of(queue, NULL);
    kafka.largest_message = 1000000;
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        cm_error err;
        rd_kafka_t *producer = cm_kafka_create_producer(
            &kafka, &(cm_producer_plan){.largest_batch = cases[i].batch}, &err);
        const rd_kafka_message_t report = {.err = cases[i].error, .len = cases[i].message};
        assert_int_equal(cm_kafka_smaller_batch(producer, &report), cases[i].next_batch);
        rd_kafka_destroy(producer);
    }
}

TEST(properties_that_could_lose_crashes_are_refused) {
    static const struct {
        const char *property;
        bool is_refused;
    } cases[] = {{"acks=0", true},
                 {"request.required.acks=00", true},
                 {"producer.topic.acks=0", true},
                 {"enable.auto.offset.store=true", true},
                 {"acks=1", false},
                 {"acks=all", false}};
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        const char *property = cases[i].property;
        const cm_kafka kafka = {.config = {"", .properties = {&property, 1, 1}}};
        cm_error err = {0};
        rd_kafka_conf_t *conf =
            cm_kafka_configure(&kafka, RD_KAFKA_PRODUCER, (cm_property[]){{0}}, &err);
        if (conf)
            rd_kafka_conf_destroy(conf);
        if (!conf != cases[i].is_refused || (!conf && !strstr(err.text, "could be lost")))
            fail_msg("%s: %s", property, err.text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_becomes_a_rejection_and_then_a_reference_to_the_same_report),
        cmocka_unit_test(a_report_is_let_go_only_if_no_store_will_ever_take_it_and_it_has_a_result),
        cmocka_unit_test(only_a_message_that_was_refused_alone_is_too_large),
        cmocka_unit_test(properties_that_could_lose_crashes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
