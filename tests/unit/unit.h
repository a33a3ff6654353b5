// cmocka, with the headers that it needs before it.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/** The same sequence on every run. */
static inline uint64_t random_below(uint64_t limit) {
    static uint64_t count;
    count++;
    return cm_hash_bytes(&count, sizeof count).low % (limit ? limit : 1);
}
