// Preloaded into any program, it spoils an argument in one of its calls to the C library. Each
// function ends in a tail call, so the stack is as if the program had passed that argument itself.
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

typedef uintptr_t word;
typedef word (*function)(word, word, word, word, word, word);

static long calls_left, chosen = -1;

// The environment gives the function's number, and how many of its calls to let pass.
__attribute__((constructor)) static void choose(void) {
    const char *after = getenv("FAULT_AFTER"), *number = getenv("FAULT_IN");
    if (!after || !number)
        return;
    calls_left = strtol(after, NULL, 10);
    chosen = strtol(number, NULL, 10);
}

#define SPOIL(number, name, statement)                                                             \
    static function real_##name;                                                                   \
    __attribute__((noinline)) static word find_##name(word a, word b, word c, word d, word e,      \
                                                      word f) {                                    \
        real_##name = (function)dlsym(RTLD_NEXT, #name);                                           \
        return real_##name(a, b, c, d, e, f);                                                      \
    }                                                                                              \
    word spoil_##name(word a, word b, word c, word d, word e, word f) __asm__(#name);              \
    word spoil_##name(word a, word b, word c, word d, word e, word f) {                            \
        if (chosen == (number) && a && --calls_left < 0)                                           \
            (statement);                                                                           \
        return (real_##name ? real_##name : find_##name)(a, b, c, d, e, f);                        \
    }

// NOLINTBEGIN(performance-no-int-to-ptr)
SPOIL(0, free, ((volatile word *)a)[-1] = 0x11)
SPOIL(1, realloc, ((volatile word *)a)[-1] = 0x11)
// NOLINTEND(performance-no-int-to-ptr)
SPOIL(2, memcpy, b = 16)
SPOIL(3, strlen, a = 16)
SPOIL(4, memcmp, b = 16)
