#include "queue/kafka/inflight.h"

#include "unit.h"

enum { PARTITIONS = 3, BATCHES = 12, ROUNDS = 300 };

static cm_batch *add_batch(cm_inflight *inflight, int64_t next[PARTITIONS]) {
    cm_open_batch *open = cm_alloc(1, sizeof *open);
    open->batch.count = 1 + random_below(4);
    for (size_t i = 0; i < open->batch.count; i++) {
        int32_t partition = (int32_t)random_below(PARTITIONS);
        open->batch.messages[i] = (cm_message){.partition = partition, .offset = next[partition]++};
    }
    cm_inflight_add(inflight, open);
    cm_batch *taken;
    assert_true(cm_inflight_take(inflight, 0, &taken));
    assert_ptr_equal(taken, &open->batch);
    return taken;
}

static int64_t committable(cm_inflight *inflight, int32_t partition) {
    rd_kafka_topic_partition_list_t *list = cm_inflight_offsets(inflight, "t", true);
    const rd_kafka_topic_partition_t *found =
        rd_kafka_topic_partition_list_find(list, "t", partition);
    int64_t offset = found ? found->offset : 0;
    rd_kafka_topic_partition_list_destroy(list);
    return offset;
}

static void revoke_partition(cm_inflight *inflight, int32_t partition) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, "t", partition);
    cm_inflight_revoke(inflight, list);
    rd_kafka_topic_partition_list_destroy(list);
}

typedef struct {
    cm_batch *batch;
    int holds;
    bool has_failed;
    int64_t ends[PARTITIONS]; // Of all that was read up to its end.
} model;

// Deliveries come in any order, some fail, and a partition may be taken away.
TEST(offsets_cover_exactly_the_unbroken_run_of_delivered_batches) {
    for (int round = 0; round < ROUNDS; round++) {
        cm_inflight *inflight = cm_inflight_create(false);
        model batches[BATCHES];
        int64_t next[PARTITIONS] = {0};
        int holds = 0;
        for (model *each = batches; each < batches + BATCHES; each++) {
            *each = (model){add_batch(inflight, next), .holds = 1 + (int)random_below(3)};
            memcpy(each->ends, next, sizeof next);
            for (int i = 1; i < each->holds; i++)
                cm_batch_hold(each->batch);
            holds += each->holds;
        }
        bool is_revoked[PARTITIONS] = {0};
        while (holds) {
            model *chosen = &batches[random_below(BATCHES)];
            if (!chosen->holds)
                continue;
            bool ok = random_below(40) != 0;
            chosen->has_failed |= !ok;
            chosen->holds--;
            holds--;
            cm_batch_release(chosen->batch, ok);
            if (!random_below(30)) {
                int32_t partition = (int32_t)random_below(PARTITIONS);
                is_revoked[partition] = true;
                revoke_partition(inflight, partition);
            }
            size_t run = 0;
            while (run < BATCHES && !batches[run].holds && !batches[run].has_failed)
                run++;
            for (int32_t i = 0; i < PARTITIONS; i++)
                assert_int_equal(committable(inflight, i),
                                 run && !is_revoked[i] ? batches[run - 1].ends[i] : 0);
        }
        assert_true(cm_inflight_await_empty(inflight, 0));
        cm_inflight_destroy(inflight);
    }
}

TEST(transactions_get_batches_in_order_and_none_from_a_failed_one_on) {
    cm_inflight *inflight = cm_inflight_create(true);
    int64_t next[PARTITIONS] = {0};
    cm_batch *batches[4];
    for (size_t i = 0; i < CM_COUNT(batches); i++)
        batches[i] = add_batch(inflight, next);
    cm_open_batches settled = {0};
    cm_batch_release(batches[2], false);
    cm_batch_release(batches[0], true);
    assert_true(cm_inflight_await_settled(inflight, &settled));
    assert_int_equal(settled.count, 1);
    cm_inflight_drop(inflight, &settled);

    cm_batch_release(batches[3], true);
    cm_batch_release(batches[1], true);
    assert_true(cm_inflight_await_settled(inflight, &settled));
    assert_int_equal(settled.count, 3);
    for (size_t i = 0; i < settled.count; i++)
        assert_int_equal(settled.items[i]->batch.revoked, i ? UINT64_MAX : 0);
    for (int32_t i = 0; i < PARTITIONS; i++)
        assert_int_equal(committable(inflight, i), 0);
    free((void *)settled.items);
    cm_inflight_destroy(inflight);
}

TEST(too_much_in_flight_leaves_no_room) {
    cm_inflight *inflight = cm_inflight_create(false);
    cm_open_batch *large = cm_alloc(1, sizeof *large);
    large->bytes = CM_INFLIGHT_BYTES + 1;
    cm_inflight_add(inflight, large);
    assert_false(cm_inflight_await_room(inflight, 0));
    cm_batch *taken;
    assert_true(cm_inflight_take(inflight, 0, &taken));
    cm_batch_release(taken, true);
    assert_true(cm_inflight_await_room(inflight, 0));
    cm_inflight_destroy(inflight);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(offsets_cover_exactly_the_unbroken_run_of_delivered_batches),
        cmocka_unit_test(transactions_get_batches_in_order_and_none_from_a_failed_one_on),
        cmocka_unit_test(too_much_in_flight_leaves_no_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
