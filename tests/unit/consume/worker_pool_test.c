// The pool, on an inbox that holds one batch.
#include "consume/worker_pool.h"

#include <unistd.h>

#include "base/clock.h"
#include "queue/reports.h"

typedef struct {
    cm_inbox inbox;
    cm_batch batch;
    bool is_taken, is_whole;
    _Atomic bool is_released;
    _Atomic int outputs[CM_BATCH_MESSAGES][CM_TOPIC_COUNT];
    fixture with;
    cm_stop *stop;
    cm_poison_check *poison_check;
    cm_worker_pool *pool;
} one_batch;

static bool take(cm_inbox *inbox, cm_topic from, int timeout_ms, cm_batch **batch) {
    (void)from;
    one_batch *self = (one_batch *)inbox;
    *batch = self->is_taken ? NULL : &self->batch;
    if (self->is_taken && !self->is_released)
        cm_clock_sleep_ms(timeout_ms);
    self->is_taken = true;
    return !self->is_released;
}

static void settle(cm_inbox *inbox, cm_batch *batch, cm_output *output) {
    one_batch *self = (one_batch *)inbox;
    self->outputs[output->input - batch->messages][output->topic] += !self->is_released;
    cm_output_destroy(output);
}

static void release(cm_inbox *inbox, cm_batch *batch, bool is_whole) {
    (void)batch;
    ((one_batch *)inbox)->is_whole = is_whole;
    ((one_batch *)inbox)->is_released = true;
}

static one_batch *start(const char *const *reports, uint64_t revoked, uint64_t suspects) {
    one_batch *self = cm_alloc(1, sizeof *self);
    self->inbox = (cm_inbox){.take = take, .settle = settle, .release = release};
    self->batch.revoked = revoked;
    self->batch.suspects = suspects;
    for (; *reports; reports++)
        self->batch.messages[self->batch.count++].value = cm_str_of(*reports);
    fixture_init(&self->with, NULL);
    self->stop = cm_stop_create(NULL);
    self->poison_check = cm_poison_check_create(environ, 1000, self->stop);
    self->pool = cm_worker_pool_create(&(cm_worker_pool_config){&self->inbox, self->with.engine,
                                                                NULL, self->poison_check,
                                                                &self->with.stamp, 1, self->stop});
    return self;
}

// Each string has a digit for each topic.
static void finish(one_batch *self, bool is_whole, const char *const *expected) {
    cm_worker_pool_destroy(self->pool);
    assert_int_equal(self->is_whole, is_whole);
    for (size_t i = 0; i < self->batch.count; i++)
        for (cm_topic topic = 0; topic <= CM_TOPIC_PROFILES; topic++)
            assert_int_equal(self->outputs[i][topic], expected[i][topic] - '0');
    cm_poison_check_destroy(self->poison_check);
    cm_stop_destroy(self->stop);
    fixture_deinit(&self->with);
    free(self);
}

#define NOTHING "0000000"
#define GROUPED "0100000"
#define FAILED "0010100"
#define REJECTED "0001000"

TEST(each_report_is_settled_once_before_its_batch_is_released) {
    one_batch *run =
        start((const char *[]){GROUPED_REPORT, FAILED_REPORT, MALFORMED_REPORT, NULL}, 0, 0);
    finish(run, true, (const char *[]){GROUPED, FAILED, REJECTED});
}

TEST(a_revoked_report_is_left_to_its_next_owner) {
    one_batch *run = start((const char *[]){STORED_REPORT, GROUPED_REPORT, NULL}, 1, 0);
    finish(run, true, (const char *[]){NOTHING, GROUPED});
}

TEST(a_report_in_a_store_that_is_away_is_neither_rejected_nor_done) {
    one_batch *run = start((const char *[]){STORED_REPORT, GROUPED_REPORT, NULL}, 0, 0);
    while (!run->outputs[1][CM_TOPIC_GROUPED])
        cm_clock_sleep_ms(1);
    cm_stop_request(run->stop);
    finish(run, false, (const char *[]){NOTHING, GROUPED});
}

TEST(a_batch_whose_suspects_are_not_cleared_before_a_stop_is_not_done) {
    one_batch *run = start((const char *[]){GROUPED_REPORT, NULL}, 0, 1);
    cm_stop_request(run->stop);
    finish(run, false, (const char *[]){NOTHING});
}

int main(int count, char **words) {
    (void)words;
    if (count > 1) // The poison check's child, which never answers.
        return pause();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_report_is_settled_once_before_its_batch_is_released),
        cmocka_unit_test(a_revoked_report_is_left_to_its_next_owner),
        cmocka_unit_test(a_report_in_a_store_that_is_away_is_neither_rejected_nor_done),
        cmocka_unit_test(a_batch_whose_suspects_are_not_cleared_before_a_stop_is_not_done),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
