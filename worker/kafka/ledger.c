#include "kafka/ledger.h"

#include <pthread.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"

enum { MOST_BYTES = 32 << 20, MOST_MESSAGES = 8192 };

struct cm_ledger {
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_shrunk;
    cm_batch *oldest, *newest, *next_to_take;
    size_t bytes, messages;
    bool is_closed, has_failed;
};

cm_ledger *cm_ledger_create(void) {
    cm_ledger *ledger = cm_alloc(1, sizeof *ledger);
    pthread_mutex_init(&ledger->lock, NULL);
    pthread_cond_init(&ledger->has_work, NULL);
    pthread_cond_init(&ledger->has_shrunk, NULL);
    return ledger;
}

static void drop_oldest(cm_ledger *ledger) {
    cm_batch *batch = ledger->oldest;
    ledger->oldest = batch->next;
    ledger->bytes -= batch->bytes;
    ledger->messages -= batch->count;
    for (size_t i = 0; i < batch->count; i++)
        rd_kafka_message_destroy(batch->messages[i]);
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

bool cm_ledger_take(cm_ledger *ledger, int timeout_ms, cm_batch **batch) {
    int64_t end = cm_clock_ms() + timeout_ms;
    pthread_mutex_lock(&ledger->lock);
    while (!ledger->next_to_take && !ledger->is_closed &&
           wait_until(ledger, &ledger->has_work, end))
        continue;
    bool is_open = !ledger->is_closed;
    if ((*batch = ledger->next_to_take))
        ledger->next_to_take = (*batch)->next;
    pthread_mutex_unlock(&ledger->lock);
    return is_open;
}

void cm_ledger_close(cm_ledger *ledger) {
    pthread_mutex_lock(&ledger->lock);
    ledger->is_closed = true;
    pthread_mutex_unlock(&ledger->lock);
    pthread_cond_broadcast(&ledger->has_work);
}

static void store_offsets(const cm_batch *batch) {
    for (size_t i = 0; i < batch->count; i++) {
        const rd_kafka_message_t *message = batch->messages[i];
        if (i + 1 == batch->count || batch->messages[i + 1]->partition != message->partition)
            rd_kafka_offset_store(message->rkt, message->partition, message->offset);
    }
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
    while (ledger->oldest && ledger->oldest->is_settled) {
        ledger->has_failed |= ledger->oldest->has_failed;
        if (!ledger->has_failed && !ledger->oldest->is_disowned)
            store_offsets(ledger->oldest);
        drop_oldest(ledger);
    }
    pthread_cond_broadcast(&ledger->has_shrunk);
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
    return await_fewer(ledger, MOST_BYTES, MOST_MESSAGES, timeout_ms);
}

bool cm_ledger_await_empty(cm_ledger *ledger, int timeout_ms) {
    return await_fewer(ledger, 0, 0, timeout_ms);
}

void cm_ledger_disown(cm_ledger *ledger) {
    pthread_mutex_lock(&ledger->lock);
    for (cm_batch *batch = ledger->oldest; batch; batch = batch->next)
        batch->is_disowned = true;
    pthread_mutex_unlock(&ledger->lock);
}
