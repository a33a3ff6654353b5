// Preloaded, it stands in for sentry-native's `crashpad` backend, which takes minutes to build. All
// that the backend does at a crash is to have Crashpad's handler write the dump.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char flag[80], signal_stack[1 << 16];
static const char *handler;
static volatile struct __attribute__((packed)) {
    uint64_t signal, context;
    pid_t thread;
} exception;

static void on_crash(int number, siginfo_t *signal, void *context) {
    exception.signal = (uintptr_t)signal;
    exception.context = (uintptr_t)context;
    exception.thread = gettid();
    if (_Fork() == 0)
        execl(handler, handler, "--database=.", flag, NULL);
    wait(NULL);
    _exit(number);
}

void sentry_options_set_handler_path(void *options, const char *path);

void sentry_options_set_handler_path(void *options, const char *path) {
    (void)options;
    handler = path;
}

int sentry_init(void *options);

int sentry_init(void *options) {
    (void)options;
    snprintf(flag, sizeof flag, "--trace-parent-with-exception=%p", (volatile void *)&exception);
    prctl(PR_SET_PTRACER, getpid());
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    const struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGABRT, &action, NULL);
    return 0;
}
