// Asks Kafka every second how far behind the consumers are, which also shows whether it answers. It
// has a client and a thread of its own, so it goes on while they are stalled.
#pragma once

#include "queue/kafka/consumer.h"

typedef struct cm_lag_monitor cm_lag_monitor;

cm_lag_monitor *cm_lag_monitor_create(const cm_kafka *kafka, cm_error *err);
void cm_lag_monitor_destroy(cm_lag_monitor *monitor);

/** Borrows the consumer until the monitor is destroyed. There may be two. */
void cm_lag_monitor_watch(cm_lag_monitor *monitor, cm_consumer *consumer);
/** Whether Kafka has answered in the last five seconds. Any thread may call. */
bool cm_lag_monitor_is_alive(const cm_lag_monitor *monitor);
