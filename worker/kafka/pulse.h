// Asks Kafka every second how far behind the consumers are, which also shows whether it answers. It
// has a client and a thread of its own, so it goes on while they are stalled.
#pragma once

#include "kafka/consumer.h"

typedef struct cm_pulse cm_pulse;

cm_pulse *cm_pulse_create(const cm_arguments *args, cm_error *err);
void cm_pulse_destroy(cm_pulse *pulse);

/** Borrows the consumer until the pulse is destroyed. There may be two. */
void cm_pulse_watch(cm_pulse *pulse, cm_consumer *consumer, const char *topic);
/** Whether Kafka has answered in the last five seconds. Any thread may call. */
bool cm_pulse_is_alive(const cm_pulse *pulse);
