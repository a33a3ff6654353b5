#include "store/change_log.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"

#define LOG_KEY "changes"

enum { KEPT_BYTES = 16 * 1024, READ_EVERY_MS = 1000, TOO_OLD_MS = 5000 };

// Each line is a number and a record's key.
static bool next_entry(cm_str *log, uint64_t *number, cm_str *key) {
    while (cm_str_next_line(log, key))
        if (cm_str_to_decimal(cm_str_cut(key, " "), number))
            return true;
    return false;
}

static bool append(cm_str present, cm_buf *next, void *record, cm_error *err) {
    (void)err;
    uint64_t last = 0;
    cm_str key;
    for (cm_str rest = present; next_entry(&rest, &last, &key);)
        if (rest.size < KEPT_BYTES)
            cm_buf_printf(next, "%" PRIu64 " %.*s\n", last, CM_STR_ARG(key));
    cm_buf_printf(next, "%" PRIu64 " %s\n", CM_MAX(last + 1, (uint64_t)cm_clock_wall_us()),
                  ((const cm_store_key *)record)->text);
    return true;
}

bool cm_change_log_add(cm_backend *backend, const cm_store_key *record, cm_error *err) {
    return backend->update(backend, LOG_KEY, append, (void *)record, err);
}

static uint16_t bucket_of(cm_str key) {
    return (uint16_t)(cm_hash64(key, 0) % CM_CHANGE_BUCKETS + 1);
}

// A log that lacks our newest entry has lost some that we never saw, or is another store's.
static void take_log(cm_change_log *changes, cm_str log) {
    uint64_t number = 0, first = 0;
    cm_str key;
    bool goes_on = false;
    for (cm_str rest = log; next_entry(&rest, &number, &key);) {
        first = first ? first : number;
        goes_on |= number == changes->newest;
    }
    if (!goes_on && number != changes->newest) {
        changes->oldest = UINT64_MAX;
        for (size_t i = 0; i <= CM_CHANGE_BUCKETS; i++)
            changes->changed_at[i] = 0;
    }
    for (cm_str rest = log; next_entry(&rest, &number, &key);)
        if (number > changes->changed_at[bucket_of(key)])
            changes->changed_at[bucket_of(key)] = number;
    changes->newest = number;
    if (!goes_on)
        changes->oldest = first;
}

bool cm_change_log_follow(cm_change_log *changes, cm_backend *backend) {
    int64_t read_at_ms = changes->read_at_ms,
            age_ms = read_at_ms ? cm_clock_ms() - read_at_ms : TOO_OLD_MS;
    if (age_ms < READ_EVERY_MS ||
        (age_ms < TOO_OLD_MS && pthread_mutex_trylock(&changes->reading) != 0))
        return changes->is_readable;
    cm_waiting_begin();
    if (age_ms >= TOO_OLD_MS)
        pthread_mutex_lock(&changes->reading);
    if (changes->read_at_ms == read_at_ms) {
        cm_backend_read read = {.key = LOG_KEY};
        cm_backend_load_all(backend, &read, 1);
        bool is_readable = !read.error.code || read.error.code == CM_NOT_FOUND;
        if (read.is_refused && (changes->is_readable || !read_at_ms))
            cm_log(CM_LOG_WARNING,
                   "without the store's file `" LOG_KEY "`, each image is asked for "
                   "every few seconds: %s",
                   read.error.text);
        if (is_readable)
            take_log(changes, read.file.bytes);
        cm_file_deinit(&read.file);
        changes->is_readable = is_readable;
        changes->read_at_ms = cm_clock_ms();
    }
    pthread_mutex_unlock(&changes->reading);
    cm_waiting_end();
    return changes->is_readable;
}

void cm_basis_add(cm_basis *basis, const cm_store_key *record) {
    memmove(basis->records + 1, basis->records, sizeof basis->records - sizeof *basis->records);
    basis->records[0] = bucket_of(cm_str_of(record->text));
}

bool cm_change_log_leaves_alone(const cm_change_log *changes, const cm_basis *basis) {
    for (size_t i = 0; i < CM_RECORDS_FOR_AN_ANSWER; i++)
        if (changes->changed_at[CM_MIN(basis->records[i], CM_CHANGE_BUCKETS)] > basis->as_of)
            return false;
    return changes->is_readable && changes->oldest <= basis->as_of &&
           basis->as_of <= changes->newest;
}
