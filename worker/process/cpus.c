#include "process/cpus.h"

#include <sched.h>

#include "base/file.h"

size_t cm_usable_cpus(void) {
    cpu_set_t allowed;
    size_t count =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
    CM_SCOPED(cm_file) file = {0};
    cm_file_load(&file, "/sys/fs/cgroup/cpu.max", &(cm_error){0});
    cm_str rest = file.bytes;
    uint64_t quota, period;
    if (cm_str_to_decimal(cm_str_next_word(&rest), &quota) &&
        cm_str_to_decimal(cm_str_next_word(&rest), &period) && quota && period)
        count = CM_MIN(count, (quota + period - 1) / period);
    return count;
}
