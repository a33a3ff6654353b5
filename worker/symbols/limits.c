#include "symbols/limits.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

const cm_flag cm_flag_convert_memory = {"convert-memory", "MIB",
                                        .help = "the most memory for converting one file (8192)"};
const cm_flag cm_flag_convert_timeout = {"convert-timeout", "SECONDS",
                                         .help = "the longest time for converting one file (1800)"};

bool cm_limits_from_flags(const cm_arguments *args, cm_limits *limits, cm_error *err) {
    *limits = (cm_limits){.memory_mib = 8192, .seconds = 1800};
    return cm_flag_number(args, &cm_flag_convert_memory, 1, 1 << 24, &limits->memory_mib, err) &&
           cm_flag_number(args, &cm_flag_convert_timeout, 1, INT32_MAX, &limits->seconds, err);
}

void cm_limits_apply(const cm_limits *limits) {
#ifndef CM_SANITIZE // ASan reserves terabytes.
    setrlimit(RLIMIT_DATA, &(struct rlimit){limits->memory_mib << 20, limits->memory_mib << 20});
#endif
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGALRM, SIG_DFL);
    alarm((unsigned)limits->seconds);
}

bool cm_limits_check_status(const cm_limits *limits, int status, cm_error *err) {
    int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (signal_number == SIGALRM)
        return cm_fail(err, CM_TOO_LARGE,
                       "converting took longer than --convert-timeout, %" PRIu64 " s",
                       limits->seconds);
    if (signal_number == SIGABRT || signal_number == SIGKILL)
        return cm_fail(err, CM_TOO_LARGE,
                       "converting ran out of memory; --convert-memory is %" PRIu64 " MiB",
                       limits->memory_mib);
    return status == 0 ||
           cm_fail(err, CM_MALFORMED, "the converter crashed (%s); the file may be damaged",
                   signal_number ? strsignal(signal_number) : "it gave up");
}
