#include "cache/redis_nodes.h"

#include <stdio.h>

// Returns its index.
static size_t link_to(cm_redis_nodes *nodes, const cm_host *host) {
    for (size_t i = 0; i < nodes->links.count; i++) {
        const cm_host *known = &nodes->links.items[i].host;
        if (known->port == host->port && strcmp(known->name, host->name) == 0)
            return i;
    }
    CM_VEC_PUSH(&nodes->links, (cm_redis_link){.config = &nodes->config, .host = *host});
    return nodes->links.count - 1;
}

void cm_redis_nodes_init(cm_redis_nodes *nodes, const cm_redis_address *address) {
    *nodes = (cm_redis_nodes){.config.address = *address};
    nodes->config.failures = cm_metrics_counter(
        "Times that Redis failed or did not answer in time.", "crashmill_redis_failures_total");
    cm_host host = {.port = address->port};
    memcpy(host.name, address->host, sizeof host.name);
    link_to(nodes, &host);
}

void cm_redis_nodes_deinit(cm_redis_nodes *nodes) {
    for (size_t i = 0; i < nodes->links.count; i++)
        cm_redis_link_deinit(&nodes->links.items[i]);
    free(nodes->links.items);
    free(nodes->owners);
    SSL_CTX_free(nodes->config.tls);
}

// CRC-16/XMODEM. Our keys hold no braces, so all of a key counts.
static size_t slot_of(cm_str key) {
    unsigned crc = 0;
    for (size_t i = 0; i < key.size; i++) {
        unsigned top = (crc >> 8 ^ (uint8_t)key.data[i]) & 0xff;
        top ^= top >> 4;
        crc = (crc << 8 ^ top << 12 ^ top << 5 ^ top) & 0xffff;
    }
    return crc % CM_REDIS_SLOTS;
}

cm_redis_link *cm_redis_nodes_find(const cm_redis_nodes *nodes, cm_str key) {
    size_t number = nodes->owners ? nodes->owners[slot_of(key)] : 1;
    return number ? &nodes->links.items[number - 1] : NULL;
}

static bool has_integer(const redisReply *array, size_t index, long long end) {
    return array->type == REDIS_REPLY_ARRAY && index < array->elements &&
           array->element[index]->type == REDIS_REPLY_INTEGER &&
           array->element[index]->integer >= 0 && array->element[index]->integer < end;
}

// A range is [first, last, [host, port, …], replicas…]. With no host, it is the one that was asked.
static void learn_range(cm_redis_nodes *nodes, const redisReply *range, cm_host host) {
    if (!has_integer(range, 0, CM_REDIS_SLOTS) || !has_integer(range, 1, CM_REDIS_SLOTS) ||
        range->elements < 3 || !has_integer(range->element[2], 1, UINT16_MAX + 1))
        return;
    const redisReply *name = range->element[2]->element[0];
    if (name->type == REDIS_REPLY_STRING && name->len && strcmp(name->str, "?") != 0)
        snprintf(host.name, sizeof host.name, "%s", name->str);
    host.port = (int)range->element[2]->element[1]->integer;
    size_t number = link_to(nodes, &host) + 1;
    for (long long slot = range->element[0]->integer; slot <= range->element[1]->integer; slot++)
        nodes->owners[slot] = (uint16_t)number;
}

static void forget_unused(cm_redis_nodes *nodes) {
    uint16_t *renumbered = cm_alloc(nodes->links.count + 1, sizeof *renumbered), kept = 0;
    for (size_t slot = 0; slot < CM_REDIS_SLOTS; slot++)
        renumbered[nodes->owners[slot]] = nodes->owners[slot];
    for (size_t i = 0; i < nodes->links.count; i++) {
        if (i && !renumbered[i + 1]) {
            cm_redis_link_deinit(&nodes->links.items[i]);
            continue;
        }
        memmove(&nodes->links.items[kept], &nodes->links.items[i], sizeof(cm_redis_link));
        renumbered[i + 1] = ++kept;
    }
    nodes->links.count = kept;
    for (size_t slot = 0; slot < CM_REDIS_SLOTS; slot++)
        nodes->owners[slot] = renumbered[nodes->owners[slot]];
    free(renumbered);
}

bool cm_redis_nodes_learn(cm_redis_nodes *nodes, const redisReply *reply, cm_host asked) {
    if (reply->type != REDIS_REPLY_ARRAY || !reply->elements || reply->elements > CM_REDIS_SLOTS)
        return false;
    free(nodes->owners);
    nodes->owners = cm_alloc(CM_REDIS_SLOTS, sizeof *nodes->owners);
    for (size_t i = 0; i < reply->elements; i++)
        learn_range(nodes, reply->element[i], asked);
    forget_unused(nodes);
    return true;
}
