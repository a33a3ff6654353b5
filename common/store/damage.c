#include "store/damage.h"

#include "base/buf.h"
#include "base/hash.h"

enum { LASTING_MS = 30000, MOST_READINGS = 100000 };

void cm_damage_init(cm_damage *damage) {
    *damage = (cm_damage){0};
    pthread_mutex_init(&damage->lock, NULL);
}

void cm_damage_deinit(cm_damage *damage) {
    cm_string_set_deinit(&damage->readings);
    free(damage->first_seen_ms.items);
    pthread_mutex_destroy(&damage->lock);
}

bool cm_damage_lasts(cm_damage *damage, const char *key, cm_str bytes, int64_t now_ms) {
    CM_SCOPED(cm_buf) reading = {0};
    cm_buf_printf(&reading, "%s %s", key, cm_hash_to_hex(cm_hash_str(bytes)).text);
    pthread_mutex_lock(&damage->lock);
    if (damage->first_seen_ms.count == MOST_READINGS) {
        cm_string_set_deinit(&damage->readings);
        damage->first_seen_ms.count = 0;
    }
    uint32_t number = cm_string_set_add(&damage->readings, cm_buf_str(&reading));
    if (number > damage->first_seen_ms.count)
        CM_VEC_PUSH(&damage->first_seen_ms, now_ms);
    bool lasts = now_ms - damage->first_seen_ms.items[number - 1] >= LASTING_MS;
    pthread_mutex_unlock(&damage->lock);
    return lasts;
}
