// Linked into the ThreadSanitizer build. librdkafka uses C11's threads, which the sanitizer does
// not see, so these pass them on to POSIX's. In glibc the types have the same layout.
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <threads.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)
typedef struct {
    thrd_start_t run;
    void *context;
} start;

static int status_of(int number) {
    return !number               ? thrd_success
           : number == ETIMEDOUT ? thrd_timedout
           : number == EBUSY     ? thrd_busy
                                 : thrd_error;
}

static void *begin(void *context) {
    start own = *(start *)context;
    free(context);
    return (void *)(intptr_t)own.run(own.context);
}

int thrd_create(thrd_t *thread, thrd_start_t run, void *context) {
    start *own = malloc(sizeof *own);
    if (!own)
        return thrd_nomem;
    *own = (start){run, context};
    return status_of(pthread_create(thread, NULL, begin, own));
}

int thrd_join(thrd_t thread, int *result) {
    void *value = NULL;
    int number = pthread_join(thread, &value);
    if (result)
        *result = (int)(intptr_t)value;
    return status_of(number);
}

int thrd_detach(thrd_t thread) { return status_of(pthread_detach(thread)); }
int mtx_lock(mtx_t *lock) { return status_of(pthread_mutex_lock((pthread_mutex_t *)lock)); }
int mtx_trylock(mtx_t *lock) { return status_of(pthread_mutex_trylock((pthread_mutex_t *)lock)); }
int mtx_unlock(mtx_t *lock) { return status_of(pthread_mutex_unlock((pthread_mutex_t *)lock)); }
void mtx_destroy(mtx_t *lock) { pthread_mutex_destroy((pthread_mutex_t *)lock); }

int cnd_wait(cnd_t *condition, mtx_t *lock) {
    return status_of(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)lock));
}

int cnd_timedwait(cnd_t *condition, mtx_t *lock, const struct timespec *until) {
    return status_of(
        pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)lock, until));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, performance-no-int-to-ptr)
