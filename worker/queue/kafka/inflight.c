#include "queue/kafka/inflight.h"

#include <time.h>

#include "base/clock.h"
#include "process/lock.h"
#include "queue/routing.h"

enum { MOST_OUTPUT_BYTES = 32 << 20 };

struct cm_inflight {
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_shrunk, has_settled;
    cm_open_batch *oldest, *newest, *next_to_take;
    size_t bytes, messages, output_bytes;
    CM_VEC(int64_t) offsets; // For each partition. 0 is none.
    bool has_transactions, is_closed, has_failed, have_offsets_moved;
};

cm_inflight *cm_inflight_create(bool has_transactions) {
    cm_inflight *inflight = cm_alloc(1, sizeof *inflight);
    inflight->has_transactions = has_transactions;
    pthread_mutex_init(&inflight->lock, NULL);
    pthread_cond_init(&inflight->has_work, NULL);
    pthread_cond_init(&inflight->has_shrunk, NULL);
    pthread_cond_init(&inflight->has_settled, NULL);
    return inflight;
}

static void drop_oldest(cm_inflight *inflight) {
    cm_open_batch *open = inflight->oldest;
    inflight->oldest = open->next;
    inflight->bytes -= open->bytes;
    inflight->messages -= open->batch.count;
    for (size_t i = 0; i < open->batch.count; i++)
        if (open->batch.messages[i].handle)
            rd_kafka_message_destroy(open->batch.messages[i].handle);
    inflight->output_bytes -= open->output_bytes;
    for (cm_output *output = open->outputs, *next; output; output = next) {
        next = output->next;
        cm_output_destroy(output);
    }
    free(open);
}

void cm_inflight_destroy(cm_inflight *inflight) {
    if (!inflight)
        return;
    while (inflight->oldest)
        drop_oldest(inflight);
    free(inflight->offsets.items);
    free(inflight);
}

void cm_inflight_add(cm_inflight *inflight, cm_open_batch *open) {
    open->inflight = inflight;
    open->holds = 1;
    pthread_mutex_lock(&inflight->lock);
    *(inflight->oldest ? &inflight->newest->next : &inflight->oldest) = open;
    inflight->newest = open;
    if (!inflight->next_to_take)
        inflight->next_to_take = open;
    inflight->bytes += open->bytes;
    inflight->messages += open->batch.count;
    pthread_mutex_unlock(&inflight->lock);
    pthread_cond_signal(&inflight->has_work);
}

// Returns false once the time is up.
static bool wait_until(cm_inflight *inflight, pthread_cond_t *condition, int64_t end_ms) {
    struct timespec deadline = {end_ms / 1000, end_ms % 1000 * 1000000};
    return pthread_cond_clockwait(condition, &inflight->lock, CLOCK_MONOTONIC, &deadline) == 0;
}

// A small report may have a large result, so results that wait push back too.
static cm_open_batch *next_work(const cm_inflight *inflight) {
    return inflight->output_bytes <= MOST_OUTPUT_BYTES ? inflight->next_to_take : NULL;
}

bool cm_inflight_take(cm_inflight *inflight, int timeout_ms, cm_batch **batch) {
    int64_t end = cm_clock_ms() + timeout_ms;
    CM_LOCK(&inflight->lock);
    while (!next_work(inflight) && !inflight->is_closed &&
           wait_until(inflight, &inflight->has_work, end))
        continue;
    bool is_open = !inflight->is_closed;
    cm_open_batch *next = next_work(inflight);
    if (next)
        inflight->next_to_take = next->next;
    *batch = next ? &next->batch : NULL;
    return is_open;
}

void cm_inflight_close(cm_inflight *inflight) {
    pthread_mutex_lock(&inflight->lock);
    inflight->is_closed = true;
    pthread_mutex_unlock(&inflight->lock);
    pthread_cond_broadcast(&inflight->has_work);
    pthread_cond_broadcast(&inflight->has_settled);
}

static void store_offsets(cm_inflight *inflight, const cm_open_batch *open) {
    for (size_t i = 0; i < open->batch.count; i++) {
        const cm_message *message = &open->batch.messages[i];
        if (open->batch.revoked >> i & 1)
            continue;
        while (inflight->offsets.count <= (size_t)message->partition)
            CM_VEC_PUSH(&inflight->offsets, 0);
        inflight->offsets.items[message->partition] = message->offset + 1;
        inflight->have_offsets_moved = true;
    }
}

cm_kafka_offsets *cm_inflight_offsets(cm_inflight *inflight, const char *topic, bool even_unmoved) {
    cm_kafka_offsets *list = rd_kafka_topic_partition_list_new(1);
    CM_LOCK(&inflight->lock);
    for (size_t i = 0; i < inflight->offsets.count; i++)
        if (inflight->offsets.items[i] && (even_unmoved || inflight->have_offsets_moved))
            rd_kafka_topic_partition_list_add(list, topic, (int32_t)i)->offset =
                inflight->offsets.items[i];
    inflight->have_offsets_moved = false;
    return list;
}

void cm_batch_hold(cm_batch *batch) { ((cm_open_batch *)batch)->holds++; }

void cm_batch_release(cm_batch *batch, bool ok) {
    cm_open_batch *open = (cm_open_batch *)batch;
    cm_inflight *inflight = open->inflight;
    if (!ok)
        open->has_failed = true;
    if (--open->holds)
        return;
    CM_LOCK(&inflight->lock);
    open->is_settled = true;
    while (inflight->oldest && inflight->oldest->is_settled && !inflight->has_transactions) {
        inflight->has_failed |= inflight->oldest->has_failed;
        if (!inflight->has_failed)
            store_offsets(inflight, inflight->oldest);
        drop_oldest(inflight);
    }
    pthread_cond_broadcast(inflight->has_transactions ? &inflight->has_settled
                                                      : &inflight->has_shrunk);
}

static bool await_fewer(cm_inflight *inflight, size_t bytes, size_t messages, int timeout_ms) {
    int64_t end = cm_clock_ms() + timeout_ms;
    CM_LOCK(&inflight->lock);
    bool ok;
    while (!(ok = inflight->bytes <= bytes && inflight->messages <= messages) && timeout_ms &&
           wait_until(inflight, &inflight->has_shrunk, end))
        continue;
    return ok;
}

bool cm_inflight_await_room(cm_inflight *inflight, int timeout_ms) {
    return await_fewer(inflight, CM_INFLIGHT_BYTES, CM_INFLIGHT_MESSAGES, timeout_ms);
}

bool cm_inflight_await_empty(cm_inflight *inflight, int timeout_ms) {
    return await_fewer(inflight, 0, 0, timeout_ms);
}

void cm_inflight_revoke(cm_inflight *inflight, const cm_kafka_offsets *partitions) {
    CM_LOCK(&inflight->lock);
    for (cm_open_batch *open = inflight->oldest; open; open = open->next)
        for (size_t i = 0; i < open->batch.count; i++)
            for (int gone = 0; gone < partitions->cnt; gone++)
                if (partitions->elems[gone].partition == open->batch.messages[i].partition)
                    open->batch.revoked |= UINT64_C(1) << i;
    for (int gone = 0; gone < partitions->cnt; gone++)
        if ((size_t)partitions->elems[gone].partition < inflight->offsets.count)
            inflight->offsets.items[partitions->elems[gone].partition] = 0;
}

bool cm_inflight_has_failed(cm_inflight *inflight) {
    CM_LOCK(&inflight->lock);
    return inflight->has_failed;
}

size_t cm_inflight_open_messages(cm_inflight *inflight) {
    CM_LOCK(&inflight->lock);
    return inflight->messages;
}

void cm_batch_add_output(cm_batch *batch, cm_output *output) {
    cm_open_batch *open = (cm_open_batch *)batch;
    size_t size = sizeof *output + output->own_value.size;
    cm_inflight *inflight = open->inflight;
    CM_LOCK(&inflight->lock);
    *(open->outputs ? &open->last_output->next : &open->outputs) = output;
    open->last_output = output;
    open->output_bytes += size;
    inflight->output_bytes += size;
}

bool cm_inflight_holds_outputs(cm_inflight *inflight) {
    CM_LOCK(&inflight->lock);
    return inflight->output_bytes > 0;
}

bool cm_inflight_await_settled(cm_inflight *inflight, cm_open_batches *settled) {
    CM_LOCK(&inflight->lock);
    while (!inflight->is_closed && !(inflight->oldest && inflight->oldest->is_settled))
        pthread_cond_wait(&inflight->has_settled, &inflight->lock);
    settled->count = 0;
    for (cm_open_batch *open = inflight->oldest; open && open->is_settled; open = open->next) {
        inflight->has_failed |= open->has_failed;
        if (inflight->has_failed)
            open->batch.revoked = UINT64_MAX;
        CM_VEC_PUSH(settled, open);
    }
    return !inflight->is_closed;
}

void cm_inflight_drop(cm_inflight *inflight, const cm_open_batches *settled) {
    CM_LOCK(&inflight->lock);
    for (size_t i = 0; i < settled->count; i++) {
        inflight->has_failed |= inflight->oldest->has_failed;
        drop_oldest(inflight);
    }
    pthread_cond_broadcast(&inflight->has_shrunk);
    pthread_cond_broadcast(&inflight->has_work);
}
