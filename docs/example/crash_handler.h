// A crash handler for Linux that writes one crashmill event. Copy these two files into your
// program, and link it with -Wl,--build-id.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/** Call it early in `main`. On a crash the event is written to `fd`, and the program then dies of
 *  its signal as it would have. The texts must outlive the program. */
void crash_handler_install(int fd, const char *project, const char *release);

/** Lets the handler run after a stack overflow on the calling thread. The thread that installs the
 *  handler has this already. */
void crash_handler_prepare_thread(void);

#ifdef __cplusplus
}
#endif
