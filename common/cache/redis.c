#include "cache/redis.h"

#include <endian.h>
#include <errno.h>
#include <hiredis/hiredis.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"

#define KEY_PREFIX "cm1:"

enum {
    TIMEOUT_MS = 250,
    SHORTEST_PAUSE_MS = 1000,
    LONGEST_PAUSE_MS = 4000,
    KEYS_PER_COMMAND = 1024,
    LARGEST_VALUE = 1 << 20,
    MOST_UNREAD_REPLIES = 16 * 1024,
    KEY_SIZE = sizeof KEY_PREFIX - 1 + 2 + 32,
};

struct cm_redis {
    cm_redis_address address;
    cm_buf expiry; // How every SET ends.
    redisContext *connection;
    cm_buf commands;
    size_t queued,
        unread; // Writes that are not sent yet, and those whose replies are on their way.
    int64_t retry_at, pause_ms;
    bool refused_a_write;
    cm_counter *failures, *refusals;
};

static void give_up(cm_redis *redis, const char *cause) {
    if (!redis->pause_ms)
        cm_log(CM_LOG_WARNING, "Redis at %s:%d failed, so work goes on without it: %s",
               redis->address.host, redis->address.port, cause);
    (*redis->failures)++;
    redis->pause_ms = CM_MIN(CM_MAX(redis->pause_ms * 2, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    redis->retry_at = cm_clock_ms() + redis->pause_ms;
    // A late reply would answer the next question, so the connection cannot be kept.
    redisFree(redis->connection);
    redis->connection = NULL;
    redis->commands.size = redis->queued = redis->unread = 0;
}

static void give_up_on_connection(cm_redis *redis) {
    bool timed_out = redis->connection->err == REDIS_ERR_IO && errno == EAGAIN;
    give_up(redis, timed_out ? "it did not answer in time" : redis->connection->errstr);
}

static redisReply *next_reply(cm_redis *redis) {
    void *reply = NULL;
    if (redisGetReply(redis->connection, &reply) != REDIS_OK)
        give_up_on_connection(redis);
    return reply;
}

static void add_count(cm_buf *out, char type, size_t count) {
    cm_buf_add_char(out, type);
    cm_buf_add_decimal(out, count);
    cm_buf_add(out, "\r\n");
}

static void add_word(cm_buf *out, cm_str word) {
    add_count(out, '$', word.size);
    cm_buf_add_str(out, word);
    cm_buf_add(out, "\r\n");
}

static void add_key(cm_buf *out, char kind, cm_hash key) {
    add_count(out, '$', KEY_SIZE);
    cm_buf_add(out, KEY_PREFIX);
    cm_buf_add_char(out, kind);
    cm_buf_add_char(out, ':');
    cm_buf_add_bytes(out, cm_hash_to_hex(key).text, 32);
    cm_buf_add(out, "\r\n");
}

static bool send_commands(cm_redis *redis) {
    int done = 0;
    bool ok = redisAppendFormattedCommand(redis->connection, redis->commands.data,
                                          redis->commands.size) == REDIS_OK;
    // hiredis takes a write that timed out for one that is to be tried again.
    for (int64_t deadline = cm_clock_ms() + TIMEOUT_MS; ok && !done;)
        ok = redisBufferWrite(redis->connection, &done) == REDIS_OK &&
             (done || cm_clock_ms() < deadline);
    if (!ok)
        give_up(redis,
                redis->connection->err ? redis->connection->errstr : "it takes no more data");
    redis->unread += redis->queued;
    redis->commands.size = redis->queued = 0;
    return ok;
}

static bool greet(cm_redis *redis, int count, const char **words) {
    redisAppendCommandArgv(redis->connection, count, words, NULL);
    redisReply *reply = next_reply(redis);
    bool ok = reply && reply->type != REDIS_REPLY_ERROR;
    if (reply && !ok) // A server that does not know AUTH repeats its arguments.
        give_up(redis, strcmp(words[0], "AUTH") == 0 ? "it refused the password" : reply->str);
    freeReplyObject(reply);
    return ok;
}

static bool log_in(cm_redis *redis) {
    const cm_redis_address *address = &redis->address;
    CM_SCOPED(cm_buf) database = {0};
    cm_buf_add_decimal(&database, address->database);
    bool has_user = address->user[0];
    const char *login[] = {"AUTH", has_user ? address->user : address->password, address->password};
    return (!address->password[0] || greet(redis, 2 + has_user, login)) &&
           (address->database ? greet(redis, 2, (const char *[]){"SELECT", cm_buf_cstr(&database)})
                              : greet(redis, 1, (const char *[]){"PING"}));
}

static bool connect_if_due(cm_redis *redis) {
    if (redis->connection || cm_clock_ms() < redis->retry_at)
        return redis->connection != NULL;
    struct timeval timeout = {.tv_usec = TIMEOUT_MS * 1000L};
    redis->connection = redisConnectWithTimeout(redis->address.host, redis->address.port, timeout);
    if (!redis->connection)
        abort();
    if (redis->connection->err || redisSetTimeout(redis->connection, timeout) != REDIS_OK)
        give_up(redis, redis->connection->errstr);
    return redis->connection && log_in(redis);
}

static bool read_write_replies(cm_redis *redis) {
    for (; redis->connection && redis->unread; redis->unread--) {
        redisReply *reply = next_reply(redis);
        if (!reply)
            return false;
        *redis->refusals += reply->type == REDIS_REPLY_ERROR;
        if (reply->type == REDIS_REPLY_ERROR && !redis->refused_a_write) {
            cm_log(CM_LOG_WARNING, "Redis refuses writes: %s", reply->str);
            redis->refused_a_write = true;
        }
        freeReplyObject(reply);
    }
    return redis->connection != NULL;
}

cm_redis *cm_redis_create(const cm_redis_address *address, unsigned ttl_seconds) {
    cm_redis *redis = cm_alloc(1, sizeof *redis);
    redis->address = *address;
    redis->failures = cm_metrics_counter("Times that Redis failed or did not answer in time.",
                                         "crashmill_redis_failures_total");
    redis->refusals = cm_metrics_counter("Writes that Redis refused, as when it is full.",
                                         "crashmill_redis_refused_writes_total");
    CM_SCOPED(cm_buf) seconds = {0};
    cm_buf_add_decimal(&seconds, ttl_seconds);
    add_word(&redis->expiry, cm_str_of("EX"));
    add_word(&redis->expiry, cm_buf_str(&seconds));
    return redis;
}

void cm_redis_destroy(cm_redis *redis) {
    if (!redis)
        return;
    read_write_replies(redis);
    redisFree(redis->connection);
    cm_buf_deinit(&redis->commands);
    cm_buf_deinit(&redis->expiry);
    free(redis);
}

// It covers the key too, so a value that was filed under another key is no hit.
static uint64_t checksum_of(cm_hash key, cm_str value) {
    return htole64(cm_hash64(value, key.low) ^ key.high);
}

static void take_value(const redisReply *reply, cm_cache_item *item, cm_arena *arena) {
    if (reply->type != REDIS_REPLY_STRING || reply->len < sizeof(uint64_t))
        return;
    cm_str value = cm_str_skip((cm_str){reply->str, reply->len}, sizeof(uint64_t));
    uint64_t checksum = checksum_of(item->key, value);
    item->found = memcmp(reply->str, &checksum, sizeof checksum) == 0;
    if (item->found)
        item->value = cm_arena_copy(arena, value);
}

void cm_redis_get(cm_redis *redis, char kind, cm_cache_item *const *items, size_t count,
                  cm_arena *arena) {
    if (!count || !connect_if_due(redis))
        return;
    for (size_t i = 0; i < count; i++) {
        if (i % KEYS_PER_COMMAND == 0) {
            add_count(&redis->commands, '*', CM_MIN(count - i, KEYS_PER_COMMAND) + 1);
            add_word(&redis->commands, cm_str_of("MGET"));
        }
        add_key(&redis->commands, kind, items[i]->key);
    }
    if (!send_commands(redis) || !read_write_replies(redis))
        return;
    for (size_t first = 0; first < count && redis->connection; first += KEYS_PER_COMMAND) {
        redisReply *reply = next_reply(redis);
        size_t asked = CM_MIN(count - first, KEYS_PER_COMMAND);
        if (reply && (reply->type != REDIS_REPLY_ARRAY || reply->elements != asked))
            give_up(redis,
                    reply->type == REDIS_REPLY_ERROR ? reply->str : "its reply makes no sense");
        for (size_t i = 0; reply && redis->connection && i < asked; i++)
            take_value(reply->element[i], items[first + i], arena);
        freeReplyObject(reply);
    }
    if (redis->connection && redis->pause_ms) {
        cm_log(CM_LOG_INFO, "Redis at %s:%d is back", redis->address.host, redis->address.port);
        redis->pause_ms = 0;
    }
}

bool cm_redis_put(cm_redis *redis, char kind, cm_hash key, cm_str value) {
    if (value.size > LARGEST_VALUE || !connect_if_due(redis))
        return false;
    cm_buf *out = &redis->commands;
    uint64_t checksum = checksum_of(key, value);
    cm_buf_add(out, "*5\r\n$3\r\nSET\r\n");
    add_key(out, kind, key);
    add_count(out, '$', sizeof checksum + value.size);
    cm_buf_add_bytes(out, &checksum, sizeof checksum);
    cm_buf_add_str(out, value);
    cm_buf_add(out, "\r\n");
    cm_buf_add_str(out, cm_buf_str(&redis->expiry));
    redis->queued++;
    return true;
}

void cm_redis_flush(cm_redis *redis) {
    if (redis->queued && send_commands(redis) && redis->unread > MOST_UNREAD_REPLIES)
        read_write_replies(redis);
}
