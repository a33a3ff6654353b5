// A producer that finds out how large a batch the broker takes. The limit may be lowered at any
// time, and a client may have no right to read it. A message is reported as too large only if the
// broker refused it alone. Any thread may call.
#pragma once

#include "queue/kafka/client.h"

typedef struct cm_producer cm_producer;

/** Borrows `kafka`. The plan must have `on_delivery`, and no transactions. */
cm_producer *cm_producer_create(const cm_kafka *kafka, const cm_producer_plan *plan, cm_error *err);
void cm_producer_destroy(cm_producer *producer);

/** As cm_kafka_produce. */
rd_kafka_resp_err_t cm_producer_send(cm_producer *producer, const cm_outgoing *message);
/** Calls `on_delivery` for what has been settled. */
void cm_producer_poll(cm_producer *producer, int timeout_ms);
/** Fails once it can send no more. */
bool cm_producer_check(cm_producer *producer, cm_error *err);
/** Gives up on every message that has not been settled, and reports each as failed. */
void cm_producer_purge(cm_producer *producer);
