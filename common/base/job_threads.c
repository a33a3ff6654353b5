#include "base/job_threads.h"

#include <stdbool.h>

#include "base/thread.h"

struct cm_job_threads {
    size_t most;
    cm_job_work *work;
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t has_job;
    CM_VEC(pthread_t) started;
    CM_VEC(void *) jobs;
    size_t taken, idle;
    bool is_ending;
};

cm_job_threads *cm_job_threads_create(size_t most, cm_job_work *work, void *context) {
    cm_job_threads *threads = cm_alloc(1, sizeof *threads);
    *threads = (cm_job_threads){most, work, context, PTHREAD_MUTEX_INITIALIZER,
                                .has_job = PTHREAD_COND_INITIALIZER};
    return threads;
}

void cm_job_threads_destroy(cm_job_threads *threads) {
    pthread_mutex_lock(&threads->lock);
    threads->is_ending = true;
    pthread_cond_broadcast(&threads->has_job);
    pthread_mutex_unlock(&threads->lock);
    for (size_t i = 0; i < threads->started.count; i++)
        pthread_join(threads->started.items[i], NULL);
    free(threads->started.items);
    free((void *)threads->jobs.items);
    free(threads);
}

static void *take_jobs(void *context) {
    cm_job_threads *self = context;
    pthread_mutex_lock(&self->lock);
    while (!self->is_ending) {
        if (!self->jobs.count) {
            self->idle++;
            pthread_cond_wait(&self->has_job, &self->lock);
            self->idle--;
            continue;
        }
        void *job = self->jobs.items[self->taken++];
        if (self->taken == self->jobs.count)
            self->taken = self->jobs.count = 0;
        pthread_mutex_unlock(&self->lock);
        self->work(job, self->context);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

void cm_job_threads_add(cm_job_threads *threads, void *job) {
    pthread_mutex_lock(&threads->lock);
    CM_VEC_PUSH(&threads->jobs, job);
    if (threads->jobs.count - threads->taken > threads->idle &&
        threads->started.count < threads->most)
        CM_VEC_PUSH(&threads->started, cm_thread_start(take_jobs, threads));
    pthread_cond_signal(&threads->has_job);
    pthread_mutex_unlock(&threads->lock);
}
