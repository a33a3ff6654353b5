// Crashes, and starts Crashpad's handler as its client library would. The arguments are the
// handler's command.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORDS = 16 };

static char *command[MOST_WORDS + 2];
static volatile struct __attribute__((packed)) {
    uint64_t signal, context;
    pid_t thread;
} exception;

static void on_fault(int number, siginfo_t *signal, void *context) {
    exception.signal = (uintptr_t)signal;
    exception.context = (uintptr_t)context;
    exception.thread = getpid();
    if (fork() == 0)
        execv(command[0], command);
    wait(NULL);
    _exit(number);
}

static int *volatile pixel;

__attribute__((noinline)) static void poke(void) { *pixel = 1; }

__attribute__((noinline)) static void draw(void) {
    poke();
    puts("drawn");
}

int main(int count, char **words) {
    static char flag[80];
    if (count < 2 || count > MOST_WORDS)
        return 2;
    snprintf(flag, sizeof flag, "--trace-parent-with-exception=%p", (volatile void *)&exception);
    for (int i = 1; i < count; i++)
        command[i - 1] = words[i];
    command[count - 1] = flag;
    prctl(PR_SET_PTRACER, getpid());
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    draw();
    return 0;
}
