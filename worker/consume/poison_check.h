// Tries suspect reports in a child process, so that one that kills or hangs whatever reads it can
// be rejected. Any thread may call, and must outlive the last call.
#pragma once

#include "process/stop.h"
#include "queue/message.h"

typedef struct cm_poison_check cm_poison_check;

/** The child is this program, run as `worker --trial-child` with this environment. Borrows all. */
cm_poison_check *cm_poison_check_create(char *const *environment, int64_t hang_ms,
                                        const cm_stop *stop);
void cm_poison_check_destroy(cm_poison_check *check);

typedef void cm_poison_sink(const cm_message *message, const cm_error *cause, void *context);

/** Tries the batch's suspects, or all of it if poison was found lately, as that seldom comes alone.
 *  Each poison report goes to `sink`, which may be NULL, and gets its bit in `poison`. Returns
 * false if `stop` came before all were tried. */
bool cm_poison_check_batch(cm_poison_check *check, const cm_batch *batch, uint64_t *poison,
                           cm_poison_sink *sink, void *context);
/** It does not wait. */
void cm_poison_check_end_idle_child(cm_poison_check *check);

/** The child's side: calls `work` for each report, and returns when the parent has gone. */
void cm_poison_check_serve(void (*work)(cm_str report, void *context), void *context);
