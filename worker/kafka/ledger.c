#include "kafka/ledger.h"

#include <pthread.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"

enum { MOST_OUTPUT_BYTES = 32 << 20 };

struct cm_ledger {
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_shrunk, has_settled;
    cm_batch *oldest, *newest, *next_to_take;
    size_t bytes, messages, output_bytes;
    CM_VEC(int64_t) offsets; // For each partition. 0 is none.
    bool has_transactions, is_closed, has_failed, have_offsets_moved;
};

cm_ledger *cm_ledger_create(bool has_transactions) {
    cm_ledger *ledger = cm_alloc(1, sizeof *ledger);
    ledger->has_transactions = has_transactions;
    pthread_mutex_init(&ledger->lock, NULL);
    pthread_cond_init(&ledger->has_work, NULL);
    pthread_cond_init(&ledger->has_shrunk, NULL);
    pthread_cond_init(&ledger->has_settled, NULL);
    return ledger;
}

static void drop_oldest(cm_ledger *ledger) {
    cm_batch *batch = ledger->oldest;
    ledger->oldest = batch->next;
    ledger->bytes -= batch->bytes;
    ledger->messages -= batch->count;
    for (size_t i = 0; i < batch->count; i++)
        rd_kafka_message_destroy(batch->messages[i]);
    ledger->output_bytes -= batch->output_bytes;
    for (cm_output *output = batch->outputs, *next; output; output = next) {
        next = output->next;
        cm_output_destroy(output);
    }
    free(batch);
}

void cm_ledger_destroy(cm_ledger *ledger) {
    if (!ledger)
        return;
    while (ledger->oldest)
        drop_oldest(ledger);
    pthread_mutex_destroy(&ledger->lock);
    pthread_cond_destroy(&ledger->has_work);
    pthread_cond_destroy(&ledger->has_shrunk);
    pthread_cond_destroy(&ledger->has_settled);
    free(ledger->offsets.items);
    free(ledger);
}

void cm_ledger_add(cm_ledger *ledger, cm_batch *batch) {
    batch->ledger = ledger;
    batch->holds = 1;
    pthread_mutex_lock(&ledger->lock);
    *(ledger->oldest ? &ledger->newest->next : &ledger->oldest) = batch;
    ledger->newest = batch;
    if (!ledger->next_to_take)
        ledger->next_to_take = batch;
    ledger->bytes += batch->bytes;
    ledger->messages += batch->count;
    pthread_mutex_unlock(&ledger->lock);
    pthread_cond_signal(&ledger->has_work);
}

// Returns false once the time is up.
static bool wait_until(cm_ledger *ledger, pthread_cond_t *condition, int64_t end_ms) {
    struct timespec deadline = {end_ms / 1000, end_ms % 1000 * 1000000};
    return pthread_cond_clockwait(condition, &ledger->lock, CLOCK_MONOTONIC, &deadline) == 0;
}

// A small report may have a large result, so results that wait push back too.
static cm_batch *next_work(const cm_ledger *ledger) {
    return ledger->output_bytes <= MOST_OUTPUT_BYTES ? ledger->next_to_take : NULL;
}

bool cm_ledger_take(cm_ledger *ledger, int timeout_ms, cm_batch **batch) {
    int64_t end = cm_clock_ms() + timeout_ms;
    pthread_mutex_lock(&ledger->lock);
    while (!next_work(ledger) && !ledger->is_closed && wait_until(ledger, &ledger->has_work, end))
        continue;
    bool is_open = !ledger->is_closed;
    if ((*batch = next_work(ledger)))
        ledger->next_to_take = (*batch)->next;
    pthread_mutex_unlock(&ledger->lock);
    return is_open;
}

void cm_ledger_close(cm_ledger *ledger) {
    pthread_mutex_lock(&ledger->lock);
    ledger->is_closed = true;
    pthread_mutex_unlock(&ledger->lock);
    pthread_cond_broadcast(&ledger->has_work);
    pthread_cond_broadcast(&ledger->has_settled);
}

static void store_offsets(cm_ledger *ledger, const cm_batch *batch) {
    for (size_t i = 0; i < batch->count; i++) {
        const rd_kafka_message_t *message = batch->messages[i];
        if (batch->disowned >> i & 1)
            continue;
        while (ledger->offsets.count <= (size_t)message->partition)
            CM_VEC_PUSH(&ledger->offsets, 0);
        ledger->offsets.items[message->partition] = message->offset + 1;
        ledger->have_offsets_moved = true;
    }
}

rd_kafka_topic_partition_list_t *cm_ledger_offsets(cm_ledger *ledger, const char *topic,
                                                   bool even_unmoved) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    pthread_mutex_lock(&ledger->lock);
    for (size_t i = 0; i < ledger->offsets.count; i++)
        if (ledger->offsets.items[i] && (even_unmoved || ledger->have_offsets_moved))
            rd_kafka_topic_partition_list_add(list, topic, (int32_t)i)->offset =
                ledger->offsets.items[i];
    ledger->have_offsets_moved = false;
    pthread_mutex_unlock(&ledger->lock);
    return list;
}

void cm_batch_hold(cm_batch *batch) { batch->holds++; }

void cm_batch_release(cm_batch *batch, bool ok) {
    cm_ledger *ledger = batch->ledger;
    if (!ok)
        batch->has_failed = true;
    if (--batch->holds)
        return;
    pthread_mutex_lock(&ledger->lock);
    batch->is_settled = true;
    while (ledger->oldest && ledger->oldest->is_settled && !ledger->has_transactions) {
        ledger->has_failed |= ledger->oldest->has_failed;
        if (!ledger->has_failed)
            store_offsets(ledger, ledger->oldest);
        drop_oldest(ledger);
    }
    pthread_cond_broadcast(ledger->has_transactions ? &ledger->has_settled : &ledger->has_shrunk);
    pthread_mutex_unlock(&ledger->lock);
}

static bool await_fewer(cm_ledger *ledger, size_t bytes, size_t messages, int timeout_ms) {
    int64_t end = cm_clock_ms() + timeout_ms;
    pthread_mutex_lock(&ledger->lock);
    bool ok;
    while (!(ok = ledger->bytes <= bytes && ledger->messages <= messages) && timeout_ms &&
           wait_until(ledger, &ledger->has_shrunk, end))
        continue;
    pthread_mutex_unlock(&ledger->lock);
    return ok;
}

bool cm_ledger_await_room(cm_ledger *ledger, int timeout_ms) {
    return await_fewer(ledger, CM_LEDGER_BYTES, CM_LEDGER_MESSAGES, timeout_ms);
}

bool cm_ledger_await_empty(cm_ledger *ledger, int timeout_ms) {
    return await_fewer(ledger, 0, 0, timeout_ms);
}

void cm_ledger_disown(cm_ledger *ledger, const rd_kafka_topic_partition_list_t *partitions) {
    pthread_mutex_lock(&ledger->lock);
    for (cm_batch *batch = ledger->oldest; batch; batch = batch->next)
        for (size_t i = 0; i < batch->count; i++)
            for (int gone = 0; gone < partitions->cnt; gone++)
                if (partitions->elems[gone].partition == batch->messages[i]->partition)
                    batch->disowned |= UINT64_C(1) << i;
    for (int gone = 0; gone < partitions->cnt; gone++)
        if ((size_t)partitions->elems[gone].partition < ledger->offsets.count)
            ledger->offsets.items[partitions->elems[gone].partition] = 0;
    pthread_mutex_unlock(&ledger->lock);
}

bool cm_ledger_has_failed(cm_ledger *ledger) {
    pthread_mutex_lock(&ledger->lock);
    bool has_failed = ledger->has_failed;
    pthread_mutex_unlock(&ledger->lock);
    return has_failed;
}

size_t cm_ledger_open_messages(cm_ledger *ledger) {
    pthread_mutex_lock(&ledger->lock);
    size_t messages = ledger->messages;
    pthread_mutex_unlock(&ledger->lock);
    return messages;
}

void cm_batch_add_output(cm_batch *batch, cm_output *output) {
    size_t size = sizeof *output + output->own_value.size;
    cm_ledger *ledger = batch->ledger;
    pthread_mutex_lock(&ledger->lock);
    *(batch->outputs ? &batch->last_output->next : &batch->outputs) = output;
    batch->last_output = output;
    batch->output_bytes += size;
    ledger->output_bytes += size;
    pthread_mutex_unlock(&ledger->lock);
}

bool cm_ledger_holds_outputs(cm_ledger *ledger) {
    pthread_mutex_lock(&ledger->lock);
    bool has_outputs = ledger->output_bytes > 0;
    pthread_mutex_unlock(&ledger->lock);
    return has_outputs;
}

bool cm_ledger_await_settled(cm_ledger *ledger, cm_batches *settled) {
    pthread_mutex_lock(&ledger->lock);
    while (!ledger->is_closed && !(ledger->oldest && ledger->oldest->is_settled))
        pthread_cond_wait(&ledger->has_settled, &ledger->lock);
    settled->count = 0;
    for (cm_batch *batch = ledger->oldest; batch && batch->is_settled; batch = batch->next) {
        ledger->has_failed |= batch->has_failed;
        if (ledger->has_failed)
            batch->disowned = UINT64_MAX;
        CM_VEC_PUSH(settled, batch);
    }
    bool is_open = !ledger->is_closed;
    pthread_mutex_unlock(&ledger->lock);
    return is_open;
}

void cm_ledger_drop(cm_ledger *ledger, const cm_batches *settled) {
    pthread_mutex_lock(&ledger->lock);
    for (size_t i = 0; i < settled->count; i++) {
        ledger->has_failed |= ledger->oldest->has_failed;
        drop_oldest(ledger);
    }
    pthread_cond_broadcast(&ledger->has_shrunk);
    pthread_cond_broadcast(&ledger->has_work);
    pthread_mutex_unlock(&ledger->lock);
}
