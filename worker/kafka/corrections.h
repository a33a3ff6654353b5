// Better results for pending crashes. Each goes out in one transaction with the change to its
// pending record, so it is published once whatever fails.
#pragma once

#include "kafka/topics.h"
#include "pipeline/pipeline.h"

typedef struct cm_corrections cm_corrections;

/** Borrows the topics. It ends the transactions of any earlier run on them, which can then write no
 *  more. So the pending topic must be read only after this. */
cm_corrections *cm_corrections_create(const cm_arguments *args, const cm_topics *topics,
                                      cm_error *err);
void cm_corrections_destroy(cm_corrections *corrections);
CM_DEFINE_DROP(cm_corrections)

/** Returns whether the outcome is better than what was published for the record, and so was added.
 */
bool cm_corrections_offer(cm_corrections *corrections, const rd_kafka_message_t *record,
                          const cm_outcome *outcome);
/** Publishes all that was added, or none of it. */
bool cm_corrections_commit(cm_corrections *corrections, cm_error *err);
