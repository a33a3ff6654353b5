#pragma once

/** For helpers whose literal arguments should be measured and compared at compile time. */
#define CM_INLINE __attribute__((always_inline)) static inline
