// Four ways to reach each of the functions that BUGS lists. The calls are direct, so a compiler may
// inline them or make them tail calls. `PROGRAM` lists the bugs, and `PROGRAM BUG PATH` crashes.
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../docs/example/crash_handler.h"

#define AS_NUMBER(name, shape) BUG_##name,
#define AS_LINE(name, shape) #name " " #shape "\n"
#define AS_CASE(name, shape)                                                                       \
    case BUG_##name:                                                                               \
        name();                                                                                    \
        break;
#define CALL(bug)                                                                                  \
    switch (bug) {                                                                                 \
        BUGS(AS_CASE)                                                                              \
    default:                                                                                       \
        break;                                                                                     \
    }

enum { BUGS(AS_NUMBER) };

static void run_command(long bug) { CALL(bug) }

static void run_batch_step(long bug) {
    CALL(bug)
    puts("step done");
}

static void run_batch(long bug) {
    for (int step = 0; step < 2 + zero; step++)
        run_batch_step(bug);
}

static void run_script(long bug, int depth) {
    if (depth)
        run_script(bug, depth - 1);
    else
        CALL(bug)
    puts("block done");
}

static void *run_job(void *bug) {
    crash_handler_prepare_thread();
    CALL(*(long *)bug)
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return fputs(BUGS(AS_LINE), stdout) < 0;
    crash_handler_install(1, "planted", "1");
    long bug = strtol(argv[1], NULL, 10);
    pthread_t thread;
    switch (strtol(argv[2], NULL, 10)) {
    case 0:
        run_command(bug);
        break;
    case 1:
        run_batch(bug);
        break;
    case 2:
        run_script(bug, 3 + zero);
        break;
    default:
        pthread_create(&thread, NULL, run_job, &bug);
        pthread_join(thread, NULL);
    }
    return 0;
}
