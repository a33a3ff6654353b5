// Preloaded into a program, it tells dump-writer of a crash and waits to be dumped.
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static void hand_over(int number, siginfo_t *info, void *context) {
    const uint64_t said[] = {gettid(), number, info->si_code, (uintptr_t)info->si_addr};
    if (write(STDOUT_FILENO, said, sizeof said) < 0 ||
        write(STDOUT_FILENO, context, sizeof(ucontext_t)) < 0)
        _exit(1);
    for (;;)
        pause();
}

// The program's own handler must not take the place of ours.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    int (*real)(int, const struct sigaction *, struct sigaction *) = dlsym(RTLD_NEXT, "sigaction");
    const struct sigaction ours = {.sa_sigaction = hand_over, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    return real(number, action ? &ours : NULL, old);
}
