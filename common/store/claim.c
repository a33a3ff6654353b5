#include "store/claim.h"

#include <semaphore.h>
#include <time.h>

#include "base/clock.h"
#include "base/thread.h"
#include "store/state.h"

enum { LASTS_SECONDS = 12, RENEW_SECONDS = 4, RETRY_MS = 200 };

// The file holds the time until which the claim stands.
struct cm_claim {
    cm_store *store;
    cm_backend *backend;
    cm_store_key key;
    bool is_held;
    sem_t ended;
    pthread_t renewer;
};

static bool try_to_claim(cm_str present, cm_buf *next, void *context, cm_error *err) {
    (void)err;
    cm_claim *claim = context;
    uint64_t now = (uint64_t)cm_clock_wall_us(), until;
    claim->is_held = !cm_str_to_decimal(present, &until) || until < now;
    if (claim->is_held)
        cm_buf_add_decimal(next, now + LASTS_SECONDS * 1000000L);
    return true;
}

static void *renew(void *context) {
    cm_claim *claim = context;
    cm_error ignored;
    while (sem_timedwait(&claim->ended, &(struct timespec){time(NULL) + RENEW_SECONDS, 0}) != 0) {
        CM_SCOPED(cm_buf) text = {0};
        try_to_claim((cm_str){0}, &text, claim, &ignored);
        if (cm_store_prepare(claim->store, &ignored))
            claim->backend->write(claim->backend, claim->key.text, cm_buf_str(&text), &ignored);
    }
    return NULL;
}

cm_claim *cm_claim_create(cm_store *store, cm_hash job, cm_error *err) {
    cm_claim *claim = cm_alloc(1, sizeof *claim);
    claim->store = store;
    claim->backend = store->backend;
    claim->key = cm_store_key_of("claims", cm_hash_to_hex(job).text);
    while (cm_store_prepare(store, err) &&
           claim->backend->update(claim->backend, claim->key.text, try_to_claim, claim, err)) {
        if (claim->is_held) {
            sem_init(&claim->ended, 0, 0);
            claim->renewer = cm_thread_start(renew, claim);
            return claim;
        }
        cm_clock_sleep_ms(RETRY_MS);
    }
    free(claim);
    return NULL;
}

void cm_claim_destroy(cm_claim *claim) {
    if (!claim)
        return;
    cm_error ignored;
    sem_post(&claim->ended);
    pthread_join(claim->renewer, NULL);
    sem_destroy(&claim->ended);
    claim->backend->remove(claim->backend, claim->key.text, &ignored);
    free(claim);
}
