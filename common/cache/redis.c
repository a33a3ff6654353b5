// A server is taken for a lone one until it refuses a key as a cluster's node does.
#include "cache/redis.h"

#include <endian.h>

#include "base/clock.h"
#include "base/log.h"
#include "cache/redis_nodes.h"

#define KEY_PREFIX "cm1:"

enum {
    KEYS_PER_COMMAND = 1024,
    LARGEST_VALUE = 1 << 20,
    MOST_UNREAD_REPLIES = 16 * 1024,
    KEY_SIZE = sizeof KEY_PREFIX - 1 + 2 + 32,
    MAP_EVERY_MS = 1000,
};

typedef struct {
    char text[KEY_SIZE];
} key_name;

struct cm_redis {
    cm_redis_nodes nodes;
    cm_buf expiry;                    // How every SET ends.
    CM_VEC(cm_redis_link *) asked_of; // In a cluster, for each item.
    bool wants_map, refused_a_write;
    int64_t map_at;
    cm_counter *refusals;
};

static key_name name_of(char kind, cm_hash key) {
    key_name name = {KEY_PREFIX "?:"};
    name.text[strlen(KEY_PREFIX)] = kind;
    memcpy(name.text + KEY_SIZE - 32, cm_hash_to_hex(key).text, 32);
    return name;
}

static bool is_error(const redisReply *reply, const char *code) {
    return reply->type == REDIS_REPLY_ERROR && cm_str_starts(cm_str_of(reply->str), code);
}

static bool is_redirection(cm_redis *redis, const redisReply *reply) {
    bool has_moved = is_error(reply, "MOVED ") || is_error(reply, "CROSSSLOT ");
    redis->wants_map |= has_moved;
    return has_moved || is_error(reply, "ASK ");
}

static bool read_write_replies(cm_redis *redis, cm_redis_link *link) {
    for (; link->connection && link->unread; link->unread--) {
        redisReply *reply = cm_redis_link_reply(link);
        if (!reply)
            return false;
        if (reply->type == REDIS_REPLY_ERROR && !is_redirection(redis, reply)) {
            if (!redis->refused_a_write)
                cm_log(CM_LOG_WARNING, "Redis refuses writes: %s", reply->str);
            redis->refused_a_write = true;
            (*redis->refusals)++;
            link->is_to_replica |= is_error(reply, "READONLY ");
        }
        freeReplyObject(reply);
    }
    return link->connection != NULL;
}

static bool ask_for_map(cm_redis *redis, cm_redis_link *link) {
    cm_buf_add(&link->commands, "*2\r\n$7\r\nCLUSTER\r\n$5\r\nSLOTS\r\n");
    redisReply *reply = cm_redis_link_send(link) && read_write_replies(redis, link)
                            ? cm_redis_link_reply(link)
                            : NULL;
    bool ok = reply && cm_redis_nodes_learn(&redis->nodes, reply, link->host);
    if (reply && !ok)
        cm_redis_link_fail(link, reply->type == REDIS_REPLY_ERROR ? reply->str
                                                                  : "its cluster serves no slots");
    freeReplyObject(reply);
    return ok;
}

// A node that fails may have been replaced, which only the others can tell.
static bool renew_map_if_due(cm_redis *redis) {
    cm_redis_nodes *nodes = &redis->nodes;
    if (!(redis->wants_map || (nodes->owners && nodes->config.failing)) ||
        cm_clock_ms() < redis->map_at)
        return false;
    redis->map_at = cm_clock_ms() + MAP_EVERY_MS;
    for (size_t i = 0; i < 2 * nodes->links.count; i++) { // The open ones come first.
        cm_redis_link *link = &nodes->links.items[i % nodes->links.count];
        if ((i < nodes->links.count ? link->connection != NULL : cm_redis_link_open(link)) &&
            ask_for_map(redis, link)) {
            redis->wants_map = false;
            return true;
        }
    }
    return false;
}

cm_redis *cm_redis_create(const cm_redis_address *address, unsigned ttl_seconds) {
    cm_redis *redis = cm_alloc(1, sizeof *redis);
    cm_redis_nodes_init(&redis->nodes, address);
    redis->refusals = cm_metrics_counter("Writes that Redis refused, as when it is full.",
                                         "crashmill_redis_refused_writes_total");
    CM_SCOPED(cm_buf) seconds = {0};
    cm_buf_add_decimal(&seconds, ttl_seconds);
    cm_redis_add_word(&redis->expiry, cm_str_of("EX"));
    cm_redis_add_word(&redis->expiry, cm_buf_str(&seconds));
    return redis;
}

void cm_redis_destroy(cm_redis *redis) {
    if (!redis)
        return;
    for (size_t i = 0; i < redis->nodes.links.count; i++)
        read_write_replies(redis, &redis->nodes.links.items[i]);
    cm_redis_nodes_deinit(&redis->nodes);
    free((void *)redis->asked_of.items);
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

static void get_from_one(cm_redis *redis, char kind, cm_cache_item *const *items, size_t count,
                         cm_arena *arena) {
    cm_redis_link *link = redis->nodes.links.items;
    if (!cm_redis_link_open(link))
        return;
    for (size_t i = 0; i < count; i++) {
        if (i % KEYS_PER_COMMAND == 0) {
            cm_redis_add_count(&link->commands, '*', CM_MIN(count - i, KEYS_PER_COMMAND) + 1);
            cm_redis_add_word(&link->commands, cm_str_of("MGET"));
        }
        key_name name = name_of(kind, items[i]->key);
        cm_redis_add_word(&link->commands, (cm_str){name.text, KEY_SIZE});
    }
    if (!cm_redis_link_send(link) || !read_write_replies(redis, link))
        return;
    for (size_t first = 0; first < count && link->connection; first += KEYS_PER_COMMAND) {
        redisReply *reply = cm_redis_link_reply(link);
        size_t asked = CM_MIN(count - first, KEYS_PER_COMMAND);
        if (reply && reply->type == REDIS_REPLY_ARRAY && reply->elements == asked) {
            for (size_t i = 0; i < asked; i++)
                take_value(reply->element[i], items[first + i], arena);
            cm_redis_link_succeed(link);
        } else if (reply && !is_redirection(redis, reply)) {
            cm_redis_link_fail(link, reply->type == REDIS_REPLY_ERROR ? reply->str
                                                                      : "its reply makes no sense");
        }
        freeReplyObject(reply);
    }
}

static cm_redis_link *open_link_for(cm_redis *redis, const key_name *name) {
    cm_redis_link *link = cm_redis_nodes_find(&redis->nodes, (cm_str){name->text, KEY_SIZE});
    redis->wants_map |= !link;
    return link && cm_redis_link_open(link) ? link : NULL;
}

// MGET cannot cross slots. All the nodes are asked before any is waited for.
static void get_from_cluster(cm_redis *redis, char kind, cm_cache_item *const *items, size_t count,
                             cm_arena *arena) {
    redis->asked_of.count = 0;
    for (size_t i = 0; i < count; i++) {
        key_name name = name_of(kind, items[i]->key);
        cm_redis_link *link = open_link_for(redis, &name);
        CM_VEC_PUSH(&redis->asked_of, link);
        if (link) {
            cm_buf_add(&link->commands, "*2\r\n$3\r\nGET\r\n");
            cm_redis_add_word(&link->commands, (cm_str){name.text, KEY_SIZE});
        }
    }
    for (size_t i = 0; i < redis->nodes.links.count; i++)
        if (redis->nodes.links.items[i].commands.size)
            cm_redis_link_send(&redis->nodes.links.items[i]);
    for (size_t i = 0; i < count; i++) {
        cm_redis_link *link = redis->asked_of.items[i];
        redisReply *reply =
            link && read_write_replies(redis, link) ? cm_redis_link_reply(link) : NULL;
        if (reply && reply->type != REDIS_REPLY_ERROR) {
            take_value(reply, items[i], arena);
            cm_redis_link_succeed(link);
        } else if (reply && !is_redirection(redis, reply) && !is_error(reply, "WRONGTYPE ")) {
            cm_redis_link_fail(link, reply->str);
        }
        freeReplyObject(reply);
    }
}

void cm_redis_get(cm_redis *redis, char kind, cm_cache_item *const *items, size_t count,
                  cm_arena *arena) {
    for (bool is_first = true; count; is_first = false) {
        if (!renew_map_if_due(redis) && !is_first)
            return;
        (redis->nodes.owners ? get_from_cluster : get_from_one)(redis, kind, items, count, arena);
        if (!redis->wants_map || !is_first)
            return;
    }
}

bool cm_redis_put(cm_redis *redis, char kind, cm_hash key, cm_str value) {
    key_name name = name_of(kind, key);
    cm_redis_link *link = value.size > LARGEST_VALUE ? NULL : open_link_for(redis, &name);
    if (!link)
        return false;
    cm_buf *out = &link->commands;
    uint64_t checksum = checksum_of(key, value);
    cm_buf_add(out, "*5\r\n$3\r\nSET\r\n");
    cm_redis_add_word(out, (cm_str){name.text, KEY_SIZE});
    cm_redis_add_count(out, '$', sizeof checksum + value.size);
    cm_buf_add_bytes(out, &checksum, sizeof checksum);
    cm_buf_add_str(out, value);
    cm_buf_add(out, "\r\n");
    cm_buf_add_str(out, cm_buf_str(&redis->expiry));
    link->queued++;
    return true;
}

void cm_redis_flush(cm_redis *redis) {
    for (size_t i = 0; i < redis->nodes.links.count; i++) {
        cm_redis_link *link = &redis->nodes.links.items[i];
        if (link->queued && cm_redis_link_send(link) && link->unread > MOST_UNREAD_REPLIES)
            read_write_replies(redis, link);
    }
}
