// Tells a file that is damaged from one that only reads so for a moment, as while it is restored.
#pragma once

#include <pthread.h>

#include "base/string_set.h"

/** Any thread may call. */
typedef struct {
    pthread_mutex_t lock;
    cm_string_set readings;        // Each is a file's key and a hash of its bytes.
    CM_VEC(int64_t) first_seen_ms; // For each reading.
} cm_damage;

void cm_damage_init(cm_damage *damage);
void cm_damage_deinit(cm_damage *damage);

/** Notes a file's wrong bytes. Returns whether it had the very same ones a good while ago. */
bool cm_damage_lasts(cm_damage *damage, const char *key, cm_str bytes, int64_t now_ms);
