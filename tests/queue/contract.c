// What worker/queue/queue.h promises, for any implementation. Each test gets an empty queue.
//
//     queue-contract kafka BROKERS NAME
//     queue-contract kafka-exactly-once BROKERS NAME
//     queue-contract local FOLDER NAME
//
// To test another implementation, add it to `create_queue`.
#include "base/clock.h"
#include "base/file.h"
#include "queue/kafka/kafka.h"
#include "queue/local/local.h"
#include "queue/reports.h"

enum { TIMEOUT_MS = 60000, MOST_REPORTS = 200 };

static const char *implementation, *address, *run_name;

typedef struct {
    fixture with;
    char *name;
    cm_queue *queue;
} world;

static cm_queue *create_queue(const char *name, cm_store *store) {
    cm_str kind = cm_str_of(implementation);
    if (cm_str_eat(&kind, "kafka"))
        return cm_kafka_queue_create(&(cm_kafka_config){address, name, name, .partitions = 2,
                                                        .is_exactly_once = kind.size > 0,
                                                        .store = store});
    if (cm_str_is(kind, "local") && cm_file_make_folders(name, &(cm_error){0}))
        return cm_local_queue_create(&(cm_local_config){name, 1 << 30});
    return NULL;
}

static int set_up(void **state) {
    static int count;
    world *self = *state = cm_alloc(1, sizeof *self);
    fixture_init(&self->with, "key");
    bool is_folder = *address == '/';
    self->name =
        cm_format("%s%s%s-%d", is_folder ? address : "", is_folder ? "/" : "", run_name, count++);
    self->queue = create_queue(self->name, self->with.settings.store);
    return !self->queue;
}

static int tear_down(void **state) {
    world *self = *state;
    cm_queue_destroy(self->queue);
    fixture_deinit(&self->with);
    free(self->name);
    free(self);
    return 0;
}

// The reports get the ids from `first` on, by which they are counted.
static void submit(world *self, const char *body, int first, int count) {
    cm_error err, errors[MOST_REPORTS];
    cm_raw_report reports[MOST_REPORTS];
    char ids[MOST_REPORTS][16];
    for (int i = 0; i < count; i++) {
        snprintf(ids[i], sizeof ids[i], "%d", first + i);
        reports[i] = (cm_raw_report){{.id = cm_str_of(ids[i]), .project = CM_LITERAL("p")},
                                     cm_str_of(body),
                                     .topic = CM_TOPIC_RAW};
    }
    cm_submitter *submitter = self->queue->open_submitter(self->queue, true, &err);
    assert_non_null(submitter);
    submitter->submit(submitter, reports, count, errors);
    for (int i = 0; i < count; i++)
        assert_int_equal(errors[i].code, CM_OK);
    assert_int_equal(submitter->state(submitter), CM_SUBMITTER_READY);
    submitter->close(submitter);
}

typedef struct {
    int total, times[MOST_REPORTS];
} counts;

static void count_message(counts *seen, const cm_message *message) {
    uint64_t id;
    assert_true(cm_str_to_decimal(cm_str_base_name(message->key), &id) && id < MOST_REPORTS);
    seen->times[id]++;
    seen->total++;
}

static void assert_each_once(const counts *seen, int first, int end) {
    for (int id = 0; id < MOST_REPORTS; id++)
        if (seen->times[id] != (id >= first && id < end))
            fail_msg("report %d came %d times", id, seen->times[id]);
}

// Takes `count` reports, and stops. With `finishes` it does what a worker does with them.
static counts work(world *self, int count, bool finishes) {
    CM_AUTO(cm_stop) stop = cm_stop_create(NULL);
    const cm_inbox_config config = {&self->with.stamp, .connect_timeout_ms = TIMEOUT_MS};
    cm_error err;
    cm_inbox *inbox = self->queue->open_inbox(self->queue, &config, stop, &err);
    assert_non_null(inbox);
    CM_AUTO(cm_pipeline) pipeline = cm_pipeline_create(self->with.engine);
    counts taken = {0};
    int64_t end_ms = cm_clock_ms() + TIMEOUT_MS;
    for (cm_batch *batch; inbox->take(inbox, CM_TOPIC_RAW, 20, &batch);) {
        for (size_t i = 0; batch && i < batch->count; i++) {
            count_message(&taken, &batch->messages[i]);
            routed made = {batch->messages[i], .stamp = &self->with.stamp};
            if (finishes)
                cm_pipeline_run(pipeline, &made.input.value, 1, route_outcome, &made);
            for (size_t each = 0; each < made.count; each++) {
                made.outputs[each]->input = &batch->messages[i];
                inbox->settle(inbox, batch, made.outputs[each]);
            }
        }
        if (batch)
            inbox->release(inbox, batch, finishes);
        if ((taken.total >= count && inbox->idle_ms(inbox) >= 100) || cm_clock_ms() > end_ms)
            cm_stop_request(stop);
    }
    assert_true(inbox->close(inbox, &err));
    return taken;
}

// Reads to the end from `cursors`, which it moves there.
static counts read_results(world *self, cm_result_cursor cursors[CM_RESULT_TOPICS]) {
    cm_error err;
    cm_results *results = self->queue->open_results(self->queue, TIMEOUT_MS, NULL, &err);
    assert_non_null(results);
    for (size_t i = 0; i < CM_RESULT_TOPICS; i++) {
        for (size_t each = 0; each < cursors[i].places.count; each++)
            CM_VEC_PUSH(&results->cursors[i].places, cursors[i].places.items[each]);
    }
    counts read = {0};
    cm_messages messages = {0};
    do {
        assert_true(results->read(results, &messages, &err));
        for (size_t i = 0; i < messages.count; i++) {
            assert_true(
                cm_str_starts(messages.items[i].value, "{\"schema\":\"crashmill.result/1\""));
            count_message(&read, &messages.items[i]);
        }
        results->discard(results, &messages);
    } while (!results->is_drained);
    for (size_t i = 0; i < CM_RESULT_TOPICS; i++) {
        cursors[i].places.count = 0;
        for (size_t each = 0; each < results->cursors[i].places.count; each++)
            CM_VEC_PUSH(&cursors[i].places, results->cursors[i].places.items[each]);
    }
    free(messages.items);
    results->close(results);
    return read;
}

// A transaction's results may take a moment to show.
static counts await_results(world *self, cm_result_cursor cursors[CM_RESULT_TOPICS], int count) {
    counts all = {0};
    for (int64_t end_ms = cm_clock_ms() + TIMEOUT_MS;
         all.total < count && cm_clock_ms() < end_ms;) {
        counts read = read_results(self, cursors);
        all.total += read.total;
        for (int id = 0; id < MOST_REPORTS; id++)
            all.times[id] += read.times[id];
    }
    return all;
}

static void free_cursors(cm_result_cursor cursors[CM_RESULT_TOPICS]) {
    for (size_t i = 0; i < CM_RESULT_TOPICS; i++)
        free(cursors[i].places.items);
}

typedef struct {
    world *world;
    cm_backlog *backlog;
    const char *new_report; // If set, each is settled as if it were this one.
    bool fails;
    counts given;
} reading;

static bool take_kept(const cm_kept_report *reports, size_t count, void *context, cm_error *err) {
    reading *self = context;
    if (self->fails)
        return cm_fail(err, CM_UNAVAILABLE, "not now");
    cm_outputs outputs = {0};
    for (size_t i = 0; i < count; i++) {
        assert_string_equal(reports[i].labels.stamp.user_key, self->world->with.stamp.user_key);
        routed made = {0};
        if (self->new_report)
            routed_init(&made, &self->world->with, cm_str_of(self->new_report));
        for (size_t each = 0; each < made.count; each++) {
            made.outputs[each]->input = &reports[i].message;
            made.outputs[each]->key = reports[i].message.key;
            CM_VEC_PUSH(&outputs, made.outputs[each]);
        }
    }
    bool ok = self->backlog->settle(self->backlog, &outputs, err);
    for (size_t i = 0; ok && i < count; i++)
        count_message(&self->given, &reports[i].message);
    for (size_t i = 0; i < outputs.count; i++)
        cm_output_destroy(outputs.items[i]);
    free((void *)outputs.items);
    return ok;
}

static cm_backlog *open_backlog(world *self) {
    const cm_backlog_config config = {&self->with.stamp, true};
    cm_backlog *backlog = self->queue->open_backlog(self->queue, &config, NULL, &(cm_error){0});
    assert_non_null(backlog);
    return backlog;
}

static counts read_backlog(world *self, cm_backlog *backlog, cm_topic topic,
                           const char *new_report) {
    reading run = {self, backlog, .new_report = new_report};
    cm_error err;
    while (!(topic == CM_TOPIC_PENDING ? backlog->read_pending
                                       : backlog->read_rejected)(backlog, take_kept, &run, &err))
        assert_int_equal(err.code, CM_UNAVAILABLE);
    return run.given;
}

static void reports_are_given_until_they_are_done_and_results_follow_the_cursor(void **state) {
    cm_result_cursor cursors[CM_RESULT_TOPICS] = {0};
    submit(*state, GROUPED_REPORT, 0, 100);
    counts seen = work(*state, 100, false);
    assert_each_once(&seen, 0, 100);
    assert_int_equal(read_results(*state, cursors).total, 0);
    seen = work(*state, 100, true);
    assert_each_once(&seen, 0, 100);
    seen = await_results(*state, cursors, 100);
    assert_each_once(&seen, 0, 100);

    submit(*state, FAILED_REPORT, 100, 50);
    seen = work(*state, 50, true);
    assert_each_once(&seen, 100, 150);
    seen = await_results(*state, cursors, 50);
    assert_each_once(&seen, 100, 150);
    free_cursors(cursors);
}

static void a_large_report_comes_out_whole(void **state) {
    CM_SCOPED(cm_buf) large = {0};
    cm_buf_add(&large, "{\"unused\":\"");
    while (large.size < 3000000)
        cm_buf_printf(&large, "%lx", (unsigned long)random_below(UINT64_MAX));
    cm_buf_printf(&large, "\",%s", &GROUPED_REPORT[1]);
    cm_result_cursor cursors[CM_RESULT_TOPICS] = {0};
    submit(*state, cm_buf_cstr(&large), 0, 1);
    work(*state, 1, true);
    assert_int_equal(await_results(*state, cursors, 1).total, 1);
    free_cursors(cursors);
}

static void pending_reports_are_given_for_their_images_until_they_are_settled(void **state) {
    cm_result_cursor cursors[CM_RESULT_TOPICS] = {0};
    submit(*state, FAILED_REPORT, 0, 100);
    submit(*state,
           "{\"images\":[{\"name\":\"c\",\"id\":\"c3c3c3c3c3c3c3c3\"}],\"threads\":[{\"frames\":["
           "\"c!0x1\"]}]}",
           100, 20);
    submit(*state, GROUPED_REPORT, 120, 10);
    work(*state, 130, true);
    await_results(*state, cursors, 130);
    cm_backlog *first = open_backlog(*state), *second = open_backlog(*state);
    assert_false(first->read_pending(first, take_kept, &(reading){.fails = true}, &(cm_error){0}));
    counts seen = read_backlog(*state, first, CM_TOPIC_PENDING, NULL);
    assert_each_once(&seen, 0, 120);
    assert_int_equal(read_backlog(*state, first, CM_TOPIC_PENDING, NULL).total, 0);

    CM_SCOPED(cm_string_set) images = {0};
    cm_string_set_add(&images, cm_str_of("c3c3c3c3c3c3c3c3"));
    first->rewind(first, &images);
    seen = read_backlog(*state, first, CM_TOPIC_PENDING, GROUPED_REPORT);
    assert_each_once(&seen, 100, 120);

    // Neither settles what the other has.
    seen = read_backlog(*state, second, CM_TOPIC_PENDING, GROUPED_REPORT);
    assert_each_once(&seen, 0, 100);
    first->rewind(first, NULL);
    assert_int_equal(read_backlog(*state, first, CM_TOPIC_PENDING, GROUPED_REPORT).total, 0);
    seen = await_results(*state, cursors, 120);
    assert_each_once(&seen, 0, 120);
    first->close(first);
    second->close(second);
    free_cursors(cursors);
}

static void rejected_reports_are_given_until_they_are_settled(void **state) {
    submit(*state, MALFORMED_REPORT, 0, 10);
    work(*state, 10, true);
    cm_backlog *backlog = open_backlog(*state);
    counts seen = read_backlog(*state, backlog, CM_TOPIC_REJECTED, NULL);
    assert_each_once(&seen, 0, 10);
    seen = read_backlog(*state, backlog, CM_TOPIC_REJECTED, FAILED_REPORT);
    assert_each_once(&seen, 0, 10);
    backlog->close(backlog);

    backlog = open_backlog(*state);
    assert_int_equal(read_backlog(*state, backlog, CM_TOPIC_REJECTED, NULL).total, 0);
    seen = read_backlog(*state, backlog, CM_TOPIC_PENDING, NULL);
    assert_each_once(&seen, 0, 10);
    backlog->close(backlog);
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: queue-contract IMPLEMENTATION ADDRESS NAME\n", stderr);
        return 2;
    }
    implementation = argv[1];
    address = argv[2];
    run_name = argv[3];
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        CASE(reports_are_given_until_they_are_done_and_results_follow_the_cursor),
        CASE(a_large_report_comes_out_whole),
        CASE(pending_reports_are_given_for_their_images_until_they_are_settled),
        CASE(rejected_reports_are_given_until_they_are_settled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
