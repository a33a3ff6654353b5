// The flags that every command that symbolicates shares, and what they make.
#pragma once

#include "cli/arguments.h"
#include "pipeline/pipeline.h"

extern const cm_flag cm_flag_store, cm_flag_optional_store, cm_flag_json;
extern const cm_flag cm_flag_rules, cm_flag_user_key, cm_flag_max_result_bytes,
    cm_flag_crashed_thread_only, cm_flag_memory, cm_flag_redis, cm_flag_redis_ttl;

extern const cm_flag cm_flag_store_cache, cm_flag_store_cache_size, cm_flag_disk;
extern const cm_flag cm_flag_redis_password, cm_flag_redis_ca, cm_flag_redis_cert,
    cm_flag_redis_key;

#define CM_REDIS_FLAGS                                                                             \
    &cm_flag_redis, &cm_flag_redis_password, &cm_flag_redis_ca, &cm_flag_redis_cert,               \
        &cm_flag_redis_key, &cm_flag_redis_ttl
#define CM_STORE_CACHE_FLAGS &cm_flag_store_cache, &cm_flag_store_cache_size
#define CM_STORE_FLAGS &cm_flag_store, CM_STORE_CACHE_FLAGS
#define CM_RESULT_FLAGS                                                                            \
    &cm_flag_rules, &cm_flag_user_key, &cm_flag_max_result_bytes, &cm_flag_crashed_thread_only,    \
        &cm_flag_memory, &cm_flag_disk
#define CM_PIPELINE_FLAGS CM_STORE_FLAGS, CM_RESULT_FLAGS

bool cm_cache_size_from_flags(const cm_arguments *args, uint64_t *bytes, cm_error *err);
/** The caller owns the store. */
cm_store *cm_store_from_flags(const cm_arguments *args, cm_error *err);
/** The same, with local copies of a remote store's mappings. Those would hide its damage from a
 *  writer. Without --store it is empty. */
cm_store *cm_store_for_reading(const cm_arguments *args, cm_error *err);

/** It owns what `settings` points to, and must not move. All zero is empty. */
typedef struct {
    cm_settings settings;
    cm_rules *rules;
    cm_redis_address redis;
} cm_setup;

/** The rules that a flag chooses. The caller owns them. */
cm_rules *cm_rules_from_flag(const cm_arguments *args, const cm_flag *flag, cm_error *err);

/** It borrows `args`. The caller deinitialises it, also after a failure. */
bool cm_setup_init(cm_setup *setup, const cm_arguments *args, cm_error *err);
void cm_setup_deinit(cm_setup *setup);
