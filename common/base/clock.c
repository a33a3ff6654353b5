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

static const char *after_fraction(const char *text) { return text + strspn(text, ".0123456789"); }

// "+0100", "-03:30", or "(UTC + 1:00)".
static int64_t zone_offset(cm_str text) {
    int64_t digits = 0, sign = 0, count = 0;
    for (size_t i = 0; i < text.size && count < 4; i++) {
        if (cm_is_one_of(text.data[i], "+-")) {
            sign = text.data[i] == '-' ? -1 : 1;
        } else if (sign && cm_is_digit(text.data[i])) {
            digits = digits * 10 + text.data[i] - '0';
            count++;
        }
    }
    return sign * 60 * (count > 2 ? digits / 100 * 60 + digits % 100 : digits * 60);
}

bool cm_clock_parse(cm_str text, int64_t *seconds) {
    char copy[64] = {0};
    text = cm_str_head(cm_str_trim(text), sizeof copy - 1);
    for (size_t i = 0; i < text.size; i++)
        copy[i] = (char)(i == strlen("2026-12-01") && text.data[i] == 'T' ? ' ' : text.data[i]);
    struct tm parts = {0};
    const char *rest = strptime(copy, "%Y-%m-%d %H:%M:%S", &parts);
    if (!rest && (rest = strptime(copy, "%a %b %d %H:%M:%S", &parts)))
        rest = strptime(after_fraction(rest), " %Y", &parts);
    if (rest)
        *seconds = timegm(&parts) - zone_offset(cm_str_of(after_fraction(rest)));
    return rest != NULL;
}
