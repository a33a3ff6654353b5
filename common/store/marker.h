// Tells a store that lacks a file from a store that is away, such as a share that is not mounted.
// The marker file holds the time at which the store was made. Any thread may call.
#pragma once

#include <pthread.h>

#include "store/backend.h"
#include "store/key.h"

/** Stands for the time of a store's making where any store will do. */
#define CM_ANY_STORE UINT64_MAX

/** What this process has seen of a store. */
typedef struct {
    cm_backend *backend;
    _Atomic uint64_t made_at; // Microseconds since 1970. It is 0 for a store older than its marker.
    _Atomic bool was_marked;
    bool must_exist; // Another process has seen it.
    pthread_mutex_t lock;
    cm_store_key known_file; // A file that stands in for a marker that the store lacks.
} cm_marker;

/** Borrows the backend. */
void cm_marker_init(cm_marker *marker, cm_backend *backend);
void cm_marker_deinit(cm_marker *marker);

/** Notes a file that was just read from the store. */
void cm_marker_note_file(cm_marker *marker, const char *key);
/** Whether this process has ever seen the store. */
bool cm_marker_knows_store(cm_marker *marker);

/** Whether the store shows that it is there, and that it has not just taken the place of one that
 *  was made at `made_at`. Fails with CM_UNAVAILABLE. */
bool cm_marker_check(cm_marker *marker, uint64_t made_at, cm_error *err);
/** As cm_store_prepare. */
bool cm_marker_prepare(cm_marker *marker, cm_error *err);
/** The same, but it makes no store where there is none. */
bool cm_marker_adopt(cm_marker *marker, cm_error *err);
