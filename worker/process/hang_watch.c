#include "process/hang_watch.h"

#include "base/metrics.h"

int64_t cm_hang_watch_stuck_ms(cm_hang_watch *watch, int64_t elapsed_ms) {
    // A batch that opens many mappings is making progress too.
    uint64_t opens = *cm_metrics_counter("Mapping files opened.", "crashmill_mapping_opens_total");
    uint64_t steps = watch->steps + 2 * opens;
    if (steps % 2 == 0 || steps != watch->steps_seen)
        watch->stuck_ms = 0;
    else if (!watch->waiting)
        watch->stuck_ms += elapsed_ms;
    watch->steps_seen = steps;
    return watch->stuck_ms;
}
