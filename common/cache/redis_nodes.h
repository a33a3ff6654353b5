// Which Redis server holds a key: the one that was named, or a node of its cluster.
#pragma once

#include "cache/redis_link.h"

enum { CM_REDIS_SLOTS = 16384 };

/** It must not move. */
typedef struct {
    cm_redis_config config;
    CM_VEC(cm_redis_link) links; // The first is the one that was named.
    uint16_t *owners;            // For each slot of a cluster, a link's index plus one. Else NULL.
} cm_redis_nodes;

void cm_redis_nodes_init(cm_redis_nodes *nodes, const cm_redis_address *address);
void cm_redis_nodes_deinit(cm_redis_nodes *nodes);

/** NULL if no node serves the key. */
cm_redis_link *cm_redis_nodes_find(const cm_redis_nodes *nodes, cm_str key);
/** Takes the reply to CLUSTER SLOTS that `asked` gave. The links may move. */
bool cm_redis_nodes_learn(cm_redis_nodes *nodes, const redisReply *reply, cm_host asked);
