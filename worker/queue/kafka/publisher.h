// At least once: sends each output at once, and keeps its batch open until it is delivered. Any
// thread may call.
#pragma once

#include "queue/kafka/client.h"

typedef struct cm_publisher cm_publisher;

/** Borrows both. The topics must be prepared. */
cm_publisher *cm_publisher_create(const cm_kafka *kafka, cm_fault *fault, cm_error *err);
/** Every output must have been delivered, or have failed. */
void cm_publisher_destroy(cm_publisher *publisher);

/** Takes the output. The caller has a hold on its batch. */
void cm_publisher_send(cm_publisher *publisher, cm_output *output);
