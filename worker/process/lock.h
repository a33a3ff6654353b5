// A mutex that its scope releases.
#pragma once

#include <pthread.h>

static inline void cm_lock_release(pthread_mutex_t **held) { pthread_mutex_unlock(*held); }

// NOLINTBEGIN(*-macro-parentheses): it is a declaration.
/** Locks the mutex until the end of the enclosing block. */
#define CM_LOCK(mutex)                                                                             \
    __attribute__((cleanup(cm_lock_release), unused)) pthread_mutex_t *held_mutex =                \
        (pthread_mutex_lock(mutex), mutex)
// NOLINTEND(*-macro-parentheses)
