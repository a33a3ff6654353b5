#include "base/metrics.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

static const int64_t bounds_ms[] = {5,    10,   25,    50,    100,   250,    500,    1000,
                                    2500, 5000, 10000, 30000, 60000, 300000, 900000, 3600000};

struct cm_histogram {
    cm_counter counts[CM_COUNT(bounds_ms) + 1], sum_ms;
};

typedef struct series {
    struct series *next;
    const char *help, *type;
    char name[320];
    cm_counter value;
    cm_histogram histogram;
} series;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static series *all_series; // Sorted, so that a family's series stand together.

static series *find_or_add(series *wanted) {
    pthread_mutex_lock(&lock);
    series **place = &all_series;
    while (*place && strcmp((*place)->name, wanted->name) < 0)
        place = &(*place)->next;
    if (!*place || strcmp((*place)->name, wanted->name) != 0) {
        wanted->next = *place;
        *place = memcpy(cm_alloc(1, sizeof *wanted), wanted, sizeof *wanted);
    }
    series *found = *place;
    pthread_mutex_unlock(&lock);
    return found;
}

__attribute__((format(printf, 3, 0))) static cm_counter *
value_of(const char *type, const char *help, const char *format, va_list args) {
    series wanted = {.help = help, .type = type};
    vsnprintf(wanted.name, sizeof wanted.name, format, args);
    return &find_or_add(&wanted)->value;
}

cm_counter *cm_metrics_counter(const char *help, const char *format, ...) {
    va_list args;
    va_start(args, format);
    cm_counter *counter = value_of("counter", help, format, args);
    va_end(args);
    return counter;
}

cm_gauge *cm_metrics_gauge(const char *help, const char *format, ...) {
    va_list args;
    va_start(args, format);
    cm_gauge *gauge = value_of("gauge", help, format, args);
    va_end(args);
    return gauge;
}

cm_histogram *cm_metrics_histogram(const char *help, const char *name) {
    series wanted = {.help = help, .type = "histogram"};
    snprintf(wanted.name, sizeof wanted.name, "%s", name);
    return &find_or_add(&wanted)->histogram;
}

void cm_histogram_add(cm_histogram *histogram, int64_t milliseconds) {
    size_t bucket = 0;
    while (bucket < CM_COUNT(bounds_ms) && milliseconds > bounds_ms[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum_ms += (uint64_t)CM_MAX(milliseconds, 0);
}

static void render_histogram(const char *name, const cm_histogram *histogram, cm_buf *out) {
    uint64_t count = 0;
    for (size_t i = 0; i < CM_COUNT(bounds_ms); i++) {
        count += histogram->counts[i];
        cm_buf_printf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name, (double)bounds_ms[i] / 1000,
                      count);
    }
    count += histogram->counts[CM_COUNT(bounds_ms)];
    cm_buf_printf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n%s_sum %.3f\n%s_count %" PRIu64 "\n",
                  name, count, name, (double)histogram->sum_ms / 1000, name, count);
}

void cm_metrics_render(cm_buf *out) {
    cm_str previous = {0};
    pthread_mutex_lock(&lock);
    for (const series *each = all_series; each; each = each->next) {
        cm_str family = {each->name, strcspn(each->name, "{")};
        if (!cm_str_equal(family, previous))
            cm_buf_printf(out, "# HELP %.*s %s\n# TYPE %.*s %s\n", CM_STR_ARG(family), each->help,
                          CM_STR_ARG(family), each->type);
        if (strcmp(each->type, "histogram") == 0)
            render_histogram(each->name, &each->histogram, out);
        else
            cm_buf_printf(out, "%s %" PRIu64 "\n", each->name, (uint64_t)each->value);
        previous = family;
    }
    pthread_mutex_unlock(&lock);
}
