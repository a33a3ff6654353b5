#pragma once

#include "queue/local/local.h"

typedef struct {
    cm_queue queue;
    cm_local_config config;
} cm_local;

cm_submitter *cm_local_open_submitter(cm_queue *queue, bool is_patient, cm_error *err);
cm_inbox *cm_local_open_inbox(cm_queue *queue, const cm_inbox_config *config, cm_stop *stop,
                              cm_error *err);
cm_backlog *cm_local_open_backlog(cm_queue *queue, const cm_backlog_config *config,
                                  const cm_stop *stop, cm_error *err);
cm_results *cm_local_open_results(cm_queue *queue, int64_t timeout_ms, const cm_stop *stop,
                                  cm_error *err);

/** How long to sleep before looking for new rows again: briefly while some have just come. */
static inline int64_t cm_local_pause_ms(int64_t quiet_ms) { return CM_MIN(5 + quiet_ms / 10, 150); }
