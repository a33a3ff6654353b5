#include "cli/settings.h"

#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "cache/redis_tls.h"
#include "symbols/local_cache.h"

const cm_flag cm_flag_store = {"store", "DIR|URL",
                               "the mapping files: a folder, s3://... or https://...",
                               .is_required = true};
const cm_flag cm_flag_optional_store = {
    "store", "DIR|URL", .help = "the mapping files: a folder, s3://... or https://..."};
const cm_flag cm_flag_store_cache = {
    "store-cache", "DIR", .help = "copies of a remote store's mappings (~/.cache/crashmill/store)"};
const cm_flag cm_flag_store_cache_size = {"store-cache-size", "MIB",
                                          .help = "the most that cached mappings take (1024)"};
const cm_flag cm_flag_json = {"json", .help = "print one JSON object a line"};
const cm_flag cm_flag_rules = {"rules", "FILE", "signature rules to add, or 'strict'; may repeat",
                               .repeats = true};
const cm_flag cm_flag_user_key = {"user-key", "SECRET",
                                  .help = "the key of the hash that replaces users"};
const cm_flag cm_flag_max_result_bytes = {"max-result-bytes", "N",
                                          .help = "cut results to this size (900000)"};
const cm_flag cm_flag_crashed_thread_only = {"crashed-thread-only",
                                             .help = "leave the other threads out"};
const cm_flag cm_flag_disk = {
    "cache-disk", "MIB",
    .help = "temporary files for the open mappings that do not fit in memory (8192)"};
const cm_flag cm_flag_memory = {"cache-memory", "MIB",
                                .help = "memory for the caches and the open mappings (256)"};
const cm_flag cm_flag_redis = {"redis", "URL",
                               .help = "the shared cache: redis://..., rediss://... or HOST:PORT"};
const cm_flag cm_flag_redis_password = {"redis-password", "SECRET",
                                        .help = "instead of one in the URL"};
const cm_flag cm_flag_redis_ca = {"redis-ca", "FILE",
                                  .help = "the authorities to trust for rediss:// (the system's)"};
const cm_flag cm_flag_redis_cert = {"redis-cert", "FILE",
                                    .help = "our certificate, if Redis asks for one"};
const cm_flag cm_flag_redis_key = {"redis-key", "FILE",
                                   .help = "its key, if that is in another file"};
const cm_flag cm_flag_redis_ttl = {"redis-ttl", "SECONDS",
                                   .help = "how long Redis keeps an entry (86400)"};

cm_store *cm_store_from_flags(const cm_arguments *args, cm_error *err) {
    return cm_store_create(cm_flag_text(args, &cm_flag_store, ""), err);
}

bool cm_cache_size_from_flags(const cm_arguments *args, uint64_t *bytes, cm_error *err) {
    uint64_t mib = 1024;
    bool ok = cm_flag_number(args, &cm_flag_store_cache_size, 0, 1 << 30, &mib, err);
    *bytes = mib << 20;
    return ok;
}

cm_store *cm_store_for_reading(const cm_arguments *args, cm_error *err) {
    // A folder that is not there reads as an empty store, and by custom this one never is.
    if (!cm_flag_is_set(args, &cm_flag_store))
        return cm_store_create("/nonexistent", err);
    uint64_t bytes;
    if (!cm_cache_size_from_flags(args, &bytes, err))
        return NULL;
    cm_store *store = cm_store_from_flags(args, err);
    if (!store || !strstr(cm_flag_text(args, &cm_flag_store, ""), "://"))
        return store;
    char *usual = cm_user_cache_path("store");
    const char *folder = cm_flag_text(args, &cm_flag_store_cache, usual);
    if (folder)
        cm_store_keep_copies(store, folder, bytes);
    free(usual);
    return store;
}

static bool read_redis_flags(const cm_arguments *args, cm_redis_address *address, cm_error *err) {
    if (!cm_redis_address_parse(cm_flag_text(args, &cm_flag_redis, ""), address, err))
        return cm_fail_in(err, "--redis");
    const char *password = cm_flag_text(args, &cm_flag_redis_password, NULL);
    if (password && snprintf(address->password, sizeof address->password, "%s", password) >=
                        (int)sizeof address->password)
        return cm_fail(err, CM_USAGE, "--redis-password is too long");
    address->authority_file = cm_flag_text(args, &cm_flag_redis_ca, NULL);
    address->certificate_file = cm_flag_text(args, &cm_flag_redis_cert, NULL);
    address->key_file = cm_flag_text(args, &cm_flag_redis_key, NULL);
    if (address->key_file && !address->certificate_file)
        return cm_fail(err, CM_USAGE, "--redis-key needs --redis-cert");
    if (!address->authority_file && !address->certificate_file)
        return true;
    if (!address->has_tls)
        return cm_fail(err, CM_USAGE, "--redis-ca and --redis-cert need a rediss:// address");
    SSL_CTX *tried = cm_redis_tls_create(address, err);
    SSL_CTX_free(tried);
    return tried || cm_fail_in(err, "TLS for Redis");
}

cm_rules *cm_rules_from_flag(const cm_arguments *args, const cm_flag *flag, cm_error *err) {
    cm_texts choices = cm_flag_texts(args, flag);
    cm_rules *rules = cm_rules_create(choices.items, choices.count, err);
    free((void *)choices.items);
    return rules;
}

bool cm_setup_init(cm_setup *setup, const cm_arguments *args, cm_error *err) {
    uint64_t result_bytes = CM_DEFAULT_MAX_RESULT_BYTES, memory = CM_DEFAULT_MEMORY_MIB;
    uint64_t disk = CM_DEFAULT_DISK_MIB, ttl = CM_DEFAULT_REDIS_TTL_SECONDS;
    const char *redis = cm_flag_text(args, &cm_flag_redis, NULL);
    if (!cm_flag_number(args, &cm_flag_max_result_bytes, 500, 1 << 30, &result_bytes, err) ||
        !cm_flag_number(args, &cm_flag_memory, 0, 1 << 20, &memory, err) ||
        !cm_flag_number(args, &cm_flag_disk, 0, 1 << 30, &disk, err) ||
        !cm_flag_number(args, &cm_flag_redis_ttl, 1, INT32_MAX, &ttl, err))
        return false;
    if (redis && !read_redis_flags(args, &setup->redis, err))
        return false;
    setup->rules = cm_rules_from_flag(args, &cm_flag_rules, err);
    setup->settings = (cm_settings){
        .store = setup->rules ? cm_store_for_reading(args, err) : NULL,
        .rules = setup->rules,
        .redis = redis ? &setup->redis : NULL,
        .redis_ttl_seconds = (unsigned)ttl,
        .memory_bytes = memory << 20,
        .disk_bytes = disk << 20,
        .user_key = cm_str_of(cm_flag_text(args, &cm_flag_user_key, NULL)),
        .max_result_bytes = result_bytes,
        .crashed_thread_only = cm_flag_is_set(args, &cm_flag_crashed_thread_only),
    };
    const char *location = cm_flag_text(args, &cm_flag_store, NULL);
    bool is_folder = location && !strstr(location, "://");
    if (setup->settings.store && is_folder && access(location, F_OK) != 0 &&
        !cm_flag_is_set(args, &(cm_flag){.name = "source"}))
        cm_log(CM_LOG_WARNING, "there is no store at %s yet: 'crashmill symbols add' makes it",
               location);
    return setup->settings.store != NULL;
}

void cm_setup_deinit(cm_setup *setup) {
    cm_store_destroy(setup->settings.store);
    cm_rules_destroy(setup->rules);
}
