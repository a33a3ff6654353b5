#pragma once

#include "base/str.h"

/** Milliseconds on a clock that never goes back. */
int64_t cm_clock_ms(void);
/** Microseconds since 1970. */
int64_t cm_clock_wall_us(void);
void cm_clock_sleep_ms(int64_t milliseconds);

typedef struct {
    char text[32];
} cm_timestamp;

/** RFC 3339 in UTC, such as "2026-12-01T09:30:00Z". Empty for a time past the year 9999. */
cm_timestamp cm_clock_timestamp(int64_t seconds);
/** Reads "2026-12-01 09:30:00.25 +0100", RFC 3339, or "Tue Dec 1 09:30:00 2026 (UTC + 1:00)", to
 *  the second. No zone means UTC. */
bool cm_clock_parse(cm_str text, int64_t *seconds);
