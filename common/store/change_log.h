// The store's change mark: a short log of the records that were written last. One read of it tells
// which of any number of earlier answers still hold. Any thread may call.
#pragma once

#include <pthread.h>

#include "store/backend.h"
#include "store/key.h"

enum { CM_CHANGE_BUCKETS = 4096, CM_RECORDS_FOR_AN_ANSWER = 4 };

/** What an answer about an image rests on. It means the same to every process. */
typedef struct {
    uint64_t as_of; // The log's last entry before the records were read.
    uint16_t records[CM_RECORDS_FOR_AN_ANSWER]; // Their buckets, from 1.
} cm_basis;

/** What this process has read of the log. Entries are numbered by a time in µs that rises. */
typedef struct {
    pthread_mutex_t reading;
    _Atomic int64_t read_at_ms;
    _Atomic bool is_readable;
    _Atomic uint64_t oldest, newest; // It knows every entry from the one to the other.
    _Atomic uint64_t changed_at[CM_CHANGE_BUCKETS + 1];
} cm_change_log;

/** Call it after the record was written or removed. */
bool cm_change_log_add(cm_backend *backend, const cm_store_key *record, cm_error *err);
/** Reads the log, unless it has in the last second. Returns whether the last reading worked. */
bool cm_change_log_follow(cm_change_log *changes, cm_backend *backend);

void cm_basis_add(cm_basis *basis, const cm_store_key *record);
/** False may also be due to another record in the same bucket. */
bool cm_change_log_leaves_alone(const cm_change_log *changes, const cm_basis *basis);
