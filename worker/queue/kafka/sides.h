// The functions of cm_queue, each from the file of its name.
#pragma once

#include "queue/kafka/client.h"

cm_submitter *cm_kafka_open_submitter(cm_queue *queue, bool is_patient, cm_error *err);
cm_inbox *cm_kafka_open_inbox(cm_queue *queue, const cm_inbox_config *config, cm_stop *stop,
                              cm_error *err);
cm_backlog *cm_kafka_open_backlog(cm_queue *queue, const cm_backlog_config *config,
                                  const cm_stop *stop, cm_error *err);
cm_results *cm_kafka_open_results(cm_queue *queue, int64_t timeout_ms, const cm_stop *stop,
                                  cm_error *err);
