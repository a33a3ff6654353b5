// Publishes outputs in Kafka transactions. Every failure is met the same way: the producer is
// dropped, and the next one with the same id ends the old transaction, one way or the other. Errors
// are CM_UNAVAILABLE if that may help. For one thread at a time.
#pragma once

#include "queue/kafka/output.h"

typedef struct cm_transactor cm_transactor;

/** Borrows `kafka`. The id is the group, a dot and the name, as the documented rights need. */
cm_transactor *cm_transactor_create(const cm_kafka *kafka, const char *group, const char *name);
void cm_transactor_destroy(cm_transactor *transactor);

/** Does nothing if it is connected. Otherwise any other producer with its id can write no more, so
 *  what that one published must be read only after this. */
bool cm_transactor_connect(cm_transactor *transactor, cm_error *err);

/** The most that a topic is known to take. It must be connected. */
size_t cm_transactor_largest_message(const cm_transactor *transactor);
/** Makes those that are too large smaller. One refused message would undo all the others. */
bool cm_transactor_fit(cm_transactor *transactor, const cm_outputs *outputs, cm_error *err);

/** Adds offsets to the open transaction, or says why not. */
typedef rd_kafka_error_t *cm_offset_adder(rd_kafka_t *producer, int timeout_ms, void *context);

/** Publishes all of the outputs, which have been fitted, or none. After a failure it is not known
 *  which. It must be connected. `add_offsets` may be NULL. */
bool cm_transactor_publish(cm_transactor *transactor, const cm_outputs *outputs,
                           cm_offset_adder *add_offsets, void *context, cm_error *err);
