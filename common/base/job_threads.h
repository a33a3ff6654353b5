// Threads for jobs that mostly wait. One is started whenever none is free, up to a limit.
#pragma once

#include "base/memory.h"

typedef struct cm_job_threads cm_job_threads;
typedef void cm_job_work(void *job, void *context);

cm_job_threads *cm_job_threads_create(size_t most, cm_job_work *work, void *context);
/** Waits for the jobs that have begun, and drops the others. */
void cm_job_threads_destroy(cm_job_threads *threads);
/** Jobs begin in order. Any thread may call. */
void cm_job_threads_add(cm_job_threads *threads, void *job);
