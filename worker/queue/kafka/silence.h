// A reader is not told that its offsets have lost their meaning. But what takes their meaning also
// interrupts the messages, so a message that ends a silence is checked before it is taken.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    // Replacing a topic silences all of it, for 60 ms on an idle broker.
    CM_REPLACEMENT_SILENCE_MS = 40,
    // A broker's restart silences only its own partitions.
    CM_RESTART_SILENCE_MS = 1000,
};

/** Of one topic. */
typedef struct {
    int64_t heard_at_ms;
    int64_t silence_ended_at_ms, earlier_ended_at_ms; // The last two that are not cleared.
} cm_silence;

/** Whether a partition, or its whole topic, has been silent since the partition was last heard.
 *  A `heard_at_ms` of 0 is never. */
static inline bool cm_silence_has_passed(cm_silence *topic, int64_t heard_at_ms, int64_t now_ms) {
    if (now_ms - topic->heard_at_ms > CM_REPLACEMENT_SILENCE_MS) {
        topic->earlier_ended_at_ms = topic->silence_ended_at_ms;
        topic->silence_ended_at_ms = now_ms;
    }
    return heard_at_ms < topic->silence_ended_at_ms || now_ms - heard_at_ms > CM_RESTART_SILENCE_MS;
}

/** Call it when the bookmark of a partition that was last heard then has held. The topic was not
 *  replaced in a silence since, so the other partitions need no check for that. */
static inline void cm_silence_clear(cm_silence *topic, int64_t heard_at_ms) {
    if (heard_at_ms && heard_at_ms < topic->silence_ended_at_ms)
        topic->silence_ended_at_ms = topic->earlier_ended_at_ms;
}
