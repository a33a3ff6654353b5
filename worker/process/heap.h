// When freed memory goes back to the kernel.
#pragma once

#include <stddef.h>

/** librdkafka allocates and frees megabytes for each batch. By default glibc would hand them back
 *  each time, and then fault them in again. */
void cm_heap_keep_freed(void);

/** Each thread's heap stays as large as it ever was, so together they outgrow what is in use. This
 *  hands the free pages back if the process holds more than `bytes`. Call it often, from one
 * thread. */
void cm_heap_trim_above(size_t bytes);
/** Hands them back now. Any thread may call. */
void cm_heap_trim(void);
