// Puts each input's outcome on its topic, and keeps the input's batch open until it is delivered.
// Any thread may call.
#pragma once

#include "queue/kafka/inflight.h"

typedef struct cm_publisher cm_publisher;

/** Borrows all. The topics must be prepared, and the store takes what is too large for them.
 *  With --exactly-once it sends nothing itself, and leaves the outputs in the batch. */
cm_publisher *cm_publisher_create(const cm_arguments *args, const cm_topics *topics,
                                  cm_store *store, const cm_stamp *stamp, cm_error *err);
void cm_publisher_destroy(cm_publisher *publisher);
CM_DEFINE_DROP(cm_publisher)

void cm_publish(cm_publisher *publisher, cm_batch *batch, size_t index, const cm_outcome *outcome);
/** Rejects a report that brings a worker down, without reading it. */
void cm_publish_poison(cm_publisher *publisher, cm_batch *batch, size_t index,
                       const cm_error *cause);

/** Fails if something could not be delivered. The process has then been told to stop. */
bool cm_publisher_check(cm_publisher *publisher, cm_error *err);
