// Whether a thread is waiting for another service. However long that takes, it is not a hang.
#pragma once

#include <stdatomic.h>

/** Above zero while its thread waits. Any thread may read it. */
typedef _Atomic int cm_waiting;

/** From now on the calling thread's waits show in `shown`, which must outlive the thread. */
void cm_waiting_show(cm_waiting *shown);

/** Put these around each call that may block on a store or a server. They may nest. */
void cm_waiting_begin(void);
void cm_waiting_end(void);
