// Mappings in Redis, so that of all workers only the first waits for a remote store.
#pragma once

#include "cache/redis_address.h"
#include "store/store.h"

/** Any thread may use it. It has a connection of its own. */
cm_blob_cache *cm_shared_blobs_create(const cm_redis_address *address, unsigned ttl_seconds);
void cm_shared_blobs_destroy(cm_blob_cache *cache);
