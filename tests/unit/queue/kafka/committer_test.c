// The committer, with functions that stand in for its consumer and for the broker's transactions.
#include "queue/kafka/committer.h"

#include "queue/delivery_metrics.h"
#include "queue/kafka/transactor.h"
#include "unit.h"

enum { PARTITIONS = 2, BATCHES = 3, EACH_BATCH = 4, MESSAGES = BATCHES * EACH_BATCH };

typedef enum { COMMITS, FAILS, COMMITS_AND_SEEMS_TO_FAIL, LOSES_A_PARTITION, IS_REFUSED } ending;

static cm_inflight *inflight;
static struct {
    ending first;
    int attempts, published[MESSAGES];
    int64_t committed[PARTITIONS], offered[PARTITIONS];
} broker;

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)
cm_inflight *cm_consumer_inflight(cm_consumer *consumer) { return inflight; }
cm_partitions *cm_consumer_partitions(cm_consumer *consumer) { return NULL; }
rd_kafka_t *cm_consumer_client(cm_consumer *consumer) { return NULL; }
const char *cm_consumer_group(const cm_consumer *consumer) { return "group"; }
void cm_partitions_attach_notes(cm_partitions *partitions,
                                rd_kafka_topic_partition_list_t *offsets) {}
int rd_kafka_assignment_lost(rd_kafka_t *client) { return false; }
cm_transactor *cm_transactor_create(const cm_kafka *kafka, const char *group, const char *name) {
    return NULL;
}
void cm_transactor_destroy(cm_transactor *transactor) {}
bool cm_transactor_connect(cm_transactor *transactor, cm_error *err) { return true; }
bool cm_transactor_fit(cm_transactor *transactor, const cm_outputs *outputs, cm_error *err) {
    return true;
}

rd_kafka_consumer_group_metadata_t *rd_kafka_consumer_group_metadata(rd_kafka_t *client) {
    return rd_kafka_consumer_group_metadata_new("group");
}

rd_kafka_resp_err_t rd_kafka_committed(rd_kafka_t *client, rd_kafka_topic_partition_list_t *offsets,
                                       int timeout_ms) {
    for (int i = 0; i < offsets->cnt; i++)
        offsets->elems[i].offset = broker.committed[offsets->elems[i].partition];
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_error_t *rd_kafka_send_offsets_to_transaction(
    rd_kafka_t *producer, const rd_kafka_topic_partition_list_t *offsets,
    const rd_kafka_consumer_group_metadata_t *member, int timeout_ms) {
    for (int i = 0; i < offsets->cnt; i++)
        broker.offered[offsets->elems[i].partition] = offsets->elems[i].offset;
    return NULL;
}

bool cm_transactor_publish(cm_transactor *transactor, const cm_outputs *outputs,
                           cm_offset_adder *add_offsets, void *context, cm_error *err) {
    ending end = broker.attempts++ ? COMMITS : broker.first;
    if (end == LOSES_A_PARTITION) {
        rd_kafka_topic_partition_list_t *lost = rd_kafka_topic_partition_list_new(1);
        rd_kafka_topic_partition_list_add(lost, "t", 1);
        cm_inflight_revoke(inflight, lost);
        rd_kafka_topic_partition_list_destroy(lost);
    }
    memcpy(broker.offered, broker.committed, sizeof broker.offered);
    rd_kafka_error_t *error = add_offsets(NULL, 0, context);
    bool commits = !error && end != FAILS && end != IS_REFUSED;
    rd_kafka_error_destroy(error);
    if (commits)
        memcpy(broker.committed, broker.offered, sizeof broker.offered);
    for (size_t i = 0; i < outputs->count && commits; i++)
        broker.published[outputs->items[i]->input->offset * PARTITIONS +
                         outputs->items[i]->input->partition]++;
    return (commits && end != COMMITS_AND_SEEMS_TO_FAIL) ||
           cm_fail(err, end == IS_REFUSED ? CM_DENIED : CM_UNAVAILABLE, "it failed");
}
// NOLINTEND(misc-unused-parameters, readability-inconsistent-declaration-parameter-name)

static void add_settled_batch(int first) {
    cm_open_batch *open = cm_alloc(1, sizeof *open);
    for (int number = first; number < first + EACH_BATCH; number++)
        open->batch.messages[open->batch.count++] = (cm_message){
            .topic = "t", .partition = number % PARTITIONS, .offset = number / PARTITIONS};
    cm_inflight_add(inflight, open);
    cm_batch *batch;
    assert_true(cm_inflight_take(inflight, 0, &batch));
    for (size_t i = 0; i < batch->count; i++) {
        cm_output *output = cm_alloc(1, sizeof *output);
        *output = (cm_output){&batch->messages[i], CM_TOPIC_GROUPED, .batch = batch};
        cm_batch_add_output(batch, output);
    }
    cm_batch_release(batch, true);
}

TEST(an_output_is_published_once_and_exactly_if_its_offset_is_committed) {
    static const struct {
        ending first;
        int64_t committed[PARTITIONS];
    } cases[] = {{COMMITS, {6, 6}},
                 {FAILS, {6, 6}},
                 {COMMITS_AND_SEEMS_TO_FAIL, {6, 6}},
                 {LOSES_A_PARTITION, {6, 0}},
                 {IS_REFUSED, {0, 0}}};
    cm_delivery_metrics_init();
    for (size_t i = 0; i < CM_COUNT(cases); i++) {
        memset(&broker, 0, sizeof broker);
        broker.first = cases[i].first;
        inflight = cm_inflight_create(true);
        for (int batch = 0; batch < BATCHES; batch++)
            add_settled_batch(batch * EACH_BATCH);
        CM_AUTO(cm_stop) stop = cm_stop_create(NULL);
        cm_fault fault = {.stop = stop};
        cm_committer *committer = cm_committer_create(&(cm_kafka){.stop = stop}, NULL, &fault);
        assert_true(cm_inflight_await_empty(inflight, 10000));
        cm_inflight_close(inflight);
        cm_committer_destroy(committer);
        assert_memory_equal(broker.committed, cases[i].committed, sizeof broker.committed);
        for (int number = 0; number < MESSAGES; number++)
            assert_int_equal(broker.published[number], cases[i].committed[number % PARTITIONS] > 0);
        assert_int_equal(fault.is_set, cases[i].first == IS_REFUSED);
        assert_int_equal(cm_inflight_has_failed(inflight), fault.is_set);
        cm_inflight_destroy(inflight);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_output_is_published_once_and_exactly_if_its_offset_is_committed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
