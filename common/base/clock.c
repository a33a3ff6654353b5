#include "base/clock.h"

#include <time.h>

static int64_t microseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t cm_clock_ms(void) { return microseconds(CLOCK_MONOTONIC) / 1000; }
int64_t cm_clock_wall_us(void) { return microseconds(CLOCK_REALTIME); }

void cm_clock_sleep_ms(int64_t milliseconds) {
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

cm_timestamp cm_clock_timestamp(int64_t seconds) {
    cm_timestamp stamp = {0};
    struct tm parts;
    if (gmtime_r(&(time_t){seconds}, &parts) && parts.tm_year + 1900 <= 9999)
        strftime(stamp.text, sizeof stamp.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return stamp;
}

bool cm_clock_parse(cm_str text, int64_t *seconds) {
    char copy[64] = {0};
    text = cm_str_head(cm_str_trim(text), sizeof copy - 1);
    for (size_t i = 0; i < text.size; i++)
        copy[i] = (char)(text.data[i] == 'T' ? ' ' : text.data[i]);
    struct tm parts = {0}, zone = {0};
    const char *rest = strptime(copy, "%Y-%m-%d %H:%M:%S", &parts);
    if (!rest)
        return false;
    if (!strptime(rest + strspn(rest, ".0123456789"), "%z", &zone))
        zone.tm_gmtoff = 0;
    *seconds = timegm(&parts) - zone.tm_gmtoff;
    return true;
}
