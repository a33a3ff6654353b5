#include "process/heap.h"

#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

void cm_heap_keep_freed(void) {
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

static size_t resident_bytes(void) {
    CM_SCOPED(cm_file) file = {0};
    cm_file_load(&file, "/proc/self/statm", &(cm_error){0});
    cm_str rest = file.bytes;
    uint64_t pages;
    cm_str_next_word(&rest);
    return cm_str_to_decimal(cm_str_next_word(&rest), &pages) ? pages * (size_t)getpagesize() : 0;
}

void cm_heap_trim(void) { malloc_trim(0); }

void cm_heap_trim_above(size_t bytes) {
    enum { EVERY_MS = 250 };
    static int64_t next_ms;
    if (cm_clock_ms() < next_ms)
        return;
    if (resident_bytes() > bytes)
        cm_heap_trim();
    next_ms = cm_clock_ms() + EVERY_MS;
}
