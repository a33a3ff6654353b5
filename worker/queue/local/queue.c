#include "queue/local/sides.h"

static void destroy(cm_queue *queue) { free(queue); }

cm_queue *cm_local_queue_create(const cm_local_config *config) {
    cm_local *local = cm_alloc(1, sizeof *local);
    *local = (cm_local){{cm_local_open_submitter, cm_local_open_inbox, cm_local_open_backlog,
                         cm_local_open_results, destroy, config->folder, CM_LOCAL_QUEUE_FILE},
                        *config};
    return &local->queue;
}
